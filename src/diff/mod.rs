//! Compares two states of a package: what has changed, and whom that hurts.
//!
//! A package that does not exist in one state is passed as one that serves nothing.

mod changes;
mod harm;
mod upgrades;
mod ways;

pub use self::{
    changes::{Change, How, What, changes},
    harm::{fresh, harm},
    upgrades::{Edges, Upgrade},
};
