//! Async work is confined to the few commands that talk to a network, and one thread is enough for it.

use std::{io, sync::Arc};

#[derive(Debug, thiserror::Error)]
#[error("cannot start the async runtime")]
pub struct NoRuntime(#[source] io::Error);

/// It is for code that is not async, and makes several calls over one connection. Several threads may
/// block on clones of it at once.
#[derive(Clone)]
pub struct Runtime(Arc<tokio::runtime::Runtime>);

impl Runtime {
    pub fn new() -> Result<Self, NoRuntime> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build().map_err(NoRuntime)?;
        Ok(Self(runtime.into()))
    }

    /// Lends a new runtime to `work`.
    pub fn with<T, E: From<NoRuntime>>(work: impl FnOnce(&Self) -> Result<T, E>) -> Result<T, E> {
        let runtime = Self::new()?;
        let outcome = work(&runtime);
        // A name lookup or a load that is still under way must not hold up the exit.
        if let Some(last) = Arc::into_inner(runtime.0) {
            last.shutdown_background();
        }
        outcome
    }

    /// Runs `work` to its end on this thread, which must not be running async work already.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.block_on(work)
    }
}

/// Does what [`Runtime::block_on`] does, on a runtime of its own.
pub fn block_on<T, E: From<NoRuntime>>(work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    Runtime::with(|runtime| runtime.block_on(work))
}
