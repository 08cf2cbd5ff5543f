//! What the process asks of the operating system and the allocator.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Hands freed memory back to the system. It would otherwise stay resident after a load, and a pod
/// is charged for it.
#[allow(unsafe_code)]
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` may be called at any time, from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Raises the limit on open files as far as is allowed, and gives the limit that holds now.
pub fn raise_file_limit() -> u64 {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let raised = Rlimit {
        current: maximum,
        maximum,
    };
    // If this is refused, the old limit holds, and is read below.
    let _ = setrlimit(Resource::Nofile, raised);
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
