//! The objects of one kind, sorted so that a namespace or a name is found without a scan.

use crate::{cluster::object::Object, kube::olm::Kind, wording};

#[derive(Default)]
pub struct Listing<K> {
    pub(super) objects: Vec<Object<K>>,
    pub(super) coverage: Coverage,
}

/// How much of what the cluster holds of one kind is known.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Coverage {
    #[default]
    Complete,
    /// The objects come from files, which may hold any part of them.
    Saved,
    /// The user may not list them everywhere, but may wherever they bear on the asked namespace.
    Sufficient,
    /// The user may list them only in some namespaces.
    Partial,
    Forbidden,
}

impl<K: Kind> Listing<K> {
    /// Must follow the last object that is added. Of two with one name, the later version stays.
    pub(super) fn sort(&mut self) {
        let version = |object: &Object<K>| {
            let stated = object.metadata().resource_version.as_deref();
            stated.and_then(|text| text.parse::<u64>().ok())
        };
        // A stable sort would hold a second copy of half the objects, which are large.
        self.objects.sort_unstable_by(|one, other| {
            let later_first = || version(other).cmp(&version(one));
            one.key().cmp(&other.key()).then_with(later_first)
        });
        self.objects
            .dedup_by(|one, other| one.key() == other.key() && !one.name().is_empty());
    }

    /// Whether an object that is not listed here is known not to exist.
    pub fn is_complete(&self) -> bool {
        self.coverage == Coverage::Complete
    }

    pub fn is_saved(&self) -> bool {
        self.coverage == Coverage::Saved
    }

    /// What the user may not list of it.
    pub(super) fn unseen(&self) -> Option<String> {
        match self.coverage {
            Coverage::Complete | Coverage::Saved | Coverage::Sufficient => None,
            Coverage::Partial => Some(format!("{}s in other namespaces", K::KIND)),
            Coverage::Forbidden => Some(format!("{}s", K::KIND)),
        }
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    /// Says how many there are, such as `2 Subscriptions`.
    pub fn tally(&self) -> String {
        wording::count(self.len(), K::KIND)
    }

    pub fn all(&self) -> &[Object<K>] {
        &self.objects
    }

    pub fn within(&self, namespace: &str) -> &[Object<K>] {
        self.starting_with(namespace, "")
    }

    /// Those of a namespace whose names start with `prefix`.
    pub fn starting_with(&self, namespace: &str, prefix: &str) -> &[Object<K>] {
        let start = self
            .objects
            .partition_point(|one| one.key() < (namespace, prefix));
        let rest = &self.objects[start..];
        let matches =
            |one: &Object<K>| one.namespace() == namespace && one.name().starts_with(prefix);
        &rest[..rest.partition_point(matches)]
    }

    pub fn find(&self, namespace: &str, name: &str) -> Option<&Object<K>> {
        let first = self.starting_with(namespace, name).first();
        first.filter(|object| object.name() == name)
    }

    /// The namespaces that hold any of these objects, with repeats.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        let objects = self.objects.iter();
        objects
            .filter(|object| !object.has_wrong_type("/metadata/namespace"))
            .map(Object::namespace)
    }
}
