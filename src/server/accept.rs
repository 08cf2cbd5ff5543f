//! Accepts connections, up to a limit. At the limit, the connection that has been idle longest is
//! closed to make room, so that no number of idle or stalled clients can keep a health check out.

use std::{
    convert::Infallible,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
};
use tokio_util::task::TaskTracker;

use super::ServeError;
use crate::system;

/// Each port takes at most this many connections, and fewer if the process may not open as many.
const MAX_CONNECTIONS: u64 = 4096;
const MIN_CONNECTIONS: u64 = 8;
/// This many file descriptors are left for the index, the sources and the logs.
const SPARE_FILES: u64 = 64;
/// Accepting fails mostly for lack of file descriptors, and trying again at once would spin.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);
const KEEPALIVE: Duration = Duration::from_secs(120);

/// Counts the requests on all connections, which orders them without reading a clock.
static TICKS: AtomicU64 = AtomicU64::new(0);

/// Tells how recently a connection was used, compared with the others.
#[derive(Default)]
pub struct Activity {
    last_tick: AtomicU64,
    evicted: Notify,
}

impl Activity {
    /// Records a request, which makes this connection the last to be closed for room.
    pub fn touch(&self) {
        let now = TICKS.fetch_add(1, Ordering::Relaxed);
        self.last_tick.store(now, Ordering::Relaxed);
    }
}

/// Runs `serve` for each connection, as a task of `tracker`. It returns only if it cannot start.
pub async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: std::net::TcpListener,
    tracker: &TaskTracker,
    serve: impl Fn(TcpStream, Arc<Activity>) -> F,
) -> Result<Infallible, ServeError> {
    let listener = TcpListener::from_std(listener).map_err(ServeError::Socket)?;
    let limit = connection_limit();
    let mut open: Vec<Weak<Activity>> = Vec::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
        };
        open.retain(|activity| activity.strong_count() > 0);
        if open.len() >= limit {
            evict_idlest(&mut open);
        }
        set_options(&stream);
        let activity = Arc::new(Activity::default());
        activity.touch();
        open.push(Arc::downgrade(&activity));
        let connection = serve(stream, activity.clone());
        tracker.spawn(async move {
            tokio::select! {
                biased;
                () = connection => {}
                () = activity.evicted.notified() => {}
            }
        });
    }
}

/// The gRPC port and the HTTP port each get half of the file descriptors.
fn connection_limit() -> usize {
    let available = system::raise_file_limit().saturating_sub(SPARE_FILES);
    (available / 2).clamp(MIN_CONNECTIONS, MAX_CONNECTIONS) as usize
}

fn evict_idlest(open: &mut Vec<Weak<Activity>>) {
    let last_tick = |place: &usize| {
        let activity = open[*place].upgrade()?;
        Some(activity.last_tick.load(Ordering::Relaxed))
    };
    if let Some(place) = (0..open.len()).min_by_key(last_tick)
        && let Some(idlest) = open.swap_remove(place).upgrade()
    {
        idlest.evicted.notify_one();
    }
}

/// A connection works without these options, so a failure to set them is ignored.
fn set_options(stream: &TcpStream) {
    // The kernel finds clients that have vanished, so that the process need not wake to ping them.
    let keepalive = TcpKeepalive::new().with_time(KEEPALIVE);
    let _ = SockRef::from(stream).set_tcp_keepalive(&keepalive);
    let _ = stream.set_nodelay(true);
}
