//! What the process asks of the operating system and the allocator.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Hands back freed memory, and the pages of code that loading needed. Both would otherwise stay
/// resident, and a pod is charged for them.
#[allow(unsafe_code)]
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` may be called at any time. Code is mapped from the program's file and
    // never written, so a page that is dropped comes back the same.
    unsafe {
        libc::malloc_trim(0);
        if let Some(code) = own_code() {
            libc::madvise(
                code.start as *mut libc::c_void,
                code.len(),
                libc::MADV_DONTNEED,
            );
        }
    }
}

/// The addresses of the read-only mapping of a file that this function lies in.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn own_code() -> Option<std::ops::Range<usize>> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let mut ranges = maps
        .lines()
        .filter(|line| line.contains(" r-xp ") && line.contains(" /"))
        .filter_map(|line| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
        });
    ranges.find(|range| range.contains(&(own_code as *const ()).addr()))
}

/// Raises the limit on open files as far as allowed, and returns it.
pub fn raise_file_limit() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let is_raised = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )
    .is_ok();
    if is_raised { maximum } else { current }.unwrap_or(u64::MAX)
}
