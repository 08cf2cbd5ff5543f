//! Accepts connections. At the limit the one that has been idle longest makes room, so that no
//! number of idle or stalled clients can keep a health check out.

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

use crate::system;

/// For each port.
const MAX_CONNECTIONS: u64 = 4096;
/// Left for the index, the sources and the logs.
const SPARE_FILES: u64 = 64;

/// Orders events without reading a clock.
static TICKS: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Activity {
    last: AtomicU64,
    evicted: Notify,
}

impl Activity {
    pub fn touch(&self) {
        self.last
            .store(TICKS.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
    }
}

pub async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: std::net::TcpListener,
    tracker: &TaskTracker,
    serve: impl Fn(TcpStream, Arc<Activity>) -> F,
) -> anyhow::Result<Infallible> {
    let listener = TcpListener::from_std(listener)?;
    let limit = (system::raise_file_limit().saturating_sub(SPARE_FILES) / 2)
        .clamp(8, MAX_CONNECTIONS) as usize;
    let mut open: Vec<Weak<Activity>> = Vec::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        open.retain(|activity| activity.strong_count() > 0);
        let last_use = |i: &usize| {
            open[*i]
                .upgrade()
                .map(|activity| activity.last.load(Ordering::Relaxed))
        };
        if open.len() >= limit
            && let Some(idlest) = (0..open.len())
                .min_by_key(last_use)
                .and_then(|i| open.swap_remove(i).upgrade())
        {
            idlest.evicted.notify_one();
        }
        // The kernel finds vanished clients, so that the process need not wake to ping them.
        let _ = SockRef::from(&stream)
            .set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)));
        let _ = stream.set_nodelay(true);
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
