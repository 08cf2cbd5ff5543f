//! Compares two states of a package: what has changed, and whom that hurts.
//!
//! A package that does not exist in one state is passed as one that serves nothing.

mod changes;
mod harm;

pub use self::{
    changes::{Change, How, What, changes},
    harm::harm,
};
use crate::catalog::Channel;

fn head_name(channel: &Channel) -> Option<&str> {
    channel.graph().head().map(|head| head.name.as_str())
}
