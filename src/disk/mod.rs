//! Puts the results of commands on disk, without harm to what is there.
//!
//! Everything is written in a [`Staging`] folder and then renamed into place, so no reader sees half a
//! file. [`OutFolder`] decides what a command may replace or remove in a folder that it shares with others.
//!
//! Nothing here knows what the files hold. A bare `io::Error` from here names no path, because a staged
//! path would tell the user nothing. The caller names the file that the user asked for.

mod out_folder;
mod staging;
mod stamp;
mod tree;

pub use self::{
    out_folder::{Clash, Destination, Error, OutFolder, Present, Report},
    staging::{Staging, clean_up, clean_up_on_interrupt},
    stamp::Stamp,
    tree::{size_of, walk},
};
