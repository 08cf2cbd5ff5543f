//! Where the upgrades of a channel end, under either OLM.

use crate::{
    catalog::{
        Bundle, Channel, Entry, Package,
        graph::{Choice, Choices, Upgrades},
    },
    kube::Olm,
};

pub enum Ways<'a> {
    V0(Upgrades<'a>),
    V1(Choices<'a>),
}

impl<'a> Ways<'a> {
    pub fn new(package: &'a Package, channel: &'a Channel, olm: Olm) -> Self {
        match olm {
            Olm::V0 => Self::V0(Upgrades::new(package, channel)),
            Olm::V1 => Self::V1(Choices::new(package, &[&channel.name])),
        }
    }

    /// What an install gets.
    pub fn goal(&self) -> Option<&'a Entry> {
        match self {
            Self::V0(upgrades) => upgrades.head(),
            Self::V1(choices) => Some(choices.all().first()?.entry),
        }
    }

    pub fn reach_goal(&self, from: &Bundle) -> bool {
        match self {
            Self::V0(upgrades) => upgrades.reaches_head(&from.name, Some(&from.version)),
            Self::V1(choices) => {
                // A deprecated version may lie above the goal, and is then not left behind.
                let is_above = |top: &Choice| {
                    top.bundle.rank() < from.rank() && choices.pick(&from.into()).is_some()
                };
                choices.reaches_top(&from.into()) || choices.all().first().is_some_and(is_above)
            }
        }
    }
}
