//! What the process asks of the operating system and the allocator.

use std::{
    io,
    process::{Command, Output, Stdio},
    sync::mpsc,
    time::Duration,
};

use rustix::process::{
    Pid, Resource, Rlimit, Signal, getrlimit, kill_process, kill_process_group, setrlimit,
};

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

/// Runs a command, and asks after each `interval` whether it `is_stuck`. If so, it is killed, along with
/// its process group if it has one of its own, and there is no output.
pub fn output_unless(
    command: &mut Command,
    interval: Duration,
    mut is_stuck: impl FnMut() -> bool,
) -> io::Result<Option<Output>> {
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let pid = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
    loop {
        match receiver.recv_timeout(interval) {
            Ok(output) => return output.map(Some),
            Err(_) if is_stuck() => break,
            Err(_) => {}
        }
    }
    let _ = kill_process_group(pid, Signal::KILL).or_else(|_| kill_process(pid, Signal::KILL));
    Ok(None)
}
