//! The description of one namespace, which a plan starts from and then changes step by step.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Answer, Cause, Elsewhere, Error, Move, Offer, Operator, Pick, Question, Resolver, Subscription,
};
use crate::{
    install,
    kube::{Gvk, Manifest},
    wording,
};

#[derive(Clone, Default)]
pub struct Namespace {
    /// It is empty if any namespace is meant.
    pub name: String,
    /// Without one, it gets the one that suits the first bundle.
    pub group: Option<Group>,
    pub installed: Vec<Operator>,
    pub subscriptions: Vec<Subscription>,
    /// The installed CSVs. They stand in for bundles that the catalogs do not show.
    pub csvs: Vec<Manifest>,
    /// Why OLM does not replace the CSV of this name, in a clause that follows the name.
    pub holds: BTreeMap<String, String>,
    /// The OperatorGroups of the other namespaces.
    pub neighbours: Vec<Group>,
    /// Whether a requirement that the known catalogs do not meet is taken to be met by another.
    pub sees_other_catalogs: bool,
}

/// An OperatorGroup.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub namespace: String,
    /// The namespaces that its operators watch. If there are none, they watch all.
    pub targets: Vec<String>,
    /// The APIs that its operators own.
    pub provided_apis: BTreeSet<Gvk>,
    /// Whether OLM may add no API to those.
    pub has_static_apis: bool,
    /// The ServiceAccount with whose rights OLM installs, if it is not OLM's own.
    pub installer: Option<String>,
}

impl Namespace {
    /// A namespace with just this offer and its dependencies, and the moves that have made it.
    pub(super) fn after_install(
        resolver: &mut Resolver,
        offer: &Offer,
    ) -> Result<Answer<(Self, Vec<Move>)>, Error> {
        let mut namespace = Self {
            subscriptions: vec![Subscription::starting_at(offer)],
            sees_other_catalogs: true,
            ..Self::default()
        };
        Ok(resolver.install_alone(offer, None)?.map(|picks| {
            let moves = picks
                .into_iter()
                .map(|pick| namespace.install(pick))
                .collect();
            (namespace, moves)
        }))
    }

    pub fn question(&self) -> Question<'_> {
        Question {
            installed: &self.installed,
            subscriptions: &self.subscriptions,
            elsewhere: if self.sees_other_catalogs {
                Elsewhere::Unknown
            } else {
                Elsewhere::Nothing
            },
            ..Question::default()
        }
    }

    /// Carries out one pick. A dependency gets a Subscription of its own, as it does from OLM.
    pub(super) fn install(
        &mut self,
        Pick {
            offer,
            cause,
            left_open,
        }: Pick,
    ) -> Move {
        let (place, required_by) = match cause {
            Cause::Subscription(place) => (place, None),
            Cause::Requirement(holder, requirement) => {
                self.subscriptions.push(Subscription::starting_at(&offer));
                (self.subscriptions.len() - 1, Some((holder, requirement)))
            }
        };
        let current = self.question().current_of(&self.subscriptions[place]);
        let old = current.map(|current| self.installed.remove(current).csv);
        let via = old.as_ref().and_then(|old| offer.edge_from(old));
        self.installed
            .push(Operator::of_bundle(&offer.package.name, offer.bundle()));
        self.subscriptions[place].installed = Some(offer.bundle().name.clone());
        Move {
            offer,
            from: old.filter(|_| via.is_some()),
            via,
            required_by,
            left_open,
        }
    }
}

impl Group {
    /// The group that watches all namespaces if these install `modes` allow that or are not known,
    /// and else its own.
    pub fn suiting(namespace: &str, modes: Option<Vec<&str>>) -> Self {
        let watches_all = modes.is_none_or(|modes| modes.contains(&"AllNamespaces"));
        Self {
            namespace: namespace.to_owned(),
            targets: Vec::from_iter((!watches_all).then(|| namespace.to_owned())),
            ..Self::default()
        }
    }

    /// The install modes that each of its operators must support.
    pub fn needed_modes(&self) -> &'static [&'static str] {
        install::needed_modes(&self.namespace, &self.targets)
    }

    /// Words for the namespaces that it watches, such as `in all namespaces`.
    pub fn reach(&self) -> String {
        match &self.targets[..] {
            [] => "in all namespaces".to_owned(),
            [own] if *own == self.namespace => "in the namespace that it watches".to_owned(),
            targets => format!("in {}", wording::list(targets)),
        }
    }

    /// Whether some namespace belongs to both. A group's own namespace counts even if it is not watched.
    pub fn overlaps(&self, other: &Self) -> bool {
        let reach = |group: &Self| {
            BTreeSet::from_iter(group.targets.iter().chain([&group.namespace]).cloned())
        };
        self.targets.is_empty()
            || other.targets.is_empty()
            || !reach(self).is_disjoint(&reach(other))
    }
}
