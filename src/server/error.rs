//! Why a server cannot start. Once it runs, a failure costs only one call or one connection.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// A socket that was bound already cannot be used, or handed to the async runtime.
    #[error("cannot use the listening socket")]
    Socket(#[source] io::Error),
    /// The system refuses the thread that reads the index.
    #[error("cannot start a thread")]
    Thread(#[source] rayon::ThreadPoolBuildError),
    /// The protobuf descriptors that are compiled into the program do not decode.
    #[error("cannot set up gRPC reflection")]
    Reflection(#[from] tonic_reflection::server::Error),
}
