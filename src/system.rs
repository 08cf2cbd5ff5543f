//! What the process asks of the operating system and the allocator.

use std::{
    io,
    process::{Command, Output, Stdio},
    sync::{Mutex, MutexGuard, PoisonError, mpsc},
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

/// The commands that [`output_unless`] is waiting for.
static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

fn children() -> MutexGuard<'static, Vec<Pid>> {
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn kill(pid: Pid) {
    let _ = kill_process_group(pid, Signal::KILL).or_else(|_| kill_process(pid, Signal::KILL));
}

/// Ends the commands that are running, since a signal does not reach those with a process group of their own.
pub fn kill_children() {
    children().iter().copied().for_each(kill);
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
    children().push(pid);
    let output = loop {
        match receiver.recv_timeout(interval) {
            Ok(output) => break Some(output),
            Err(_) if is_stuck() => {
                kill(pid);
                break None;
            }
            Err(_) => {}
        }
    };
    children().retain(|other| *other != pid);
    output.transpose()
}
