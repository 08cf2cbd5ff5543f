//! Async work is confined to the few commands that talk to a network, and one thread is enough for it.

use std::io;

#[derive(Debug, thiserror::Error)]
#[error("cannot start the async runtime")]
pub struct NoRuntime(#[source] io::Error);

/// Runs `work` to its end on this thread, which must not be running async work already.
pub fn block_on<T, E: From<NoRuntime>>(work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(NoRuntime)?;
    let outcome = runtime.block_on(work);
    // A name lookup or a load that is still under way must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Must come before any TLS client is made.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
)]
pub fn choose_tls() {
    // An error says that it is done already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
