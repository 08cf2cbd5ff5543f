//! One object of a cluster: its typed view, what did not fit that view, and where it was saved.

use std::ops::Deref;

use crate::{
    finding::{Code, Finding, ObjectRef, Origin},
    json::{self, Decoded},
    kube::{
        kinds,
        olm::{Kind, v1},
    },
};

/// It dereferences to its view, so that a field reads as `subscription.spec.channel`.
pub struct Object<K> {
    decoded: Decoded<K>,
    /// An object that was read from a live cluster has an origin without a file.
    origin: Origin,
}

impl<K: Kind> Object<K> {
    /// Decodes valid JSON text. It cannot fail: see [`Object::wrong_types`].
    pub fn decode(text: &str, origin: Origin) -> Self {
        let Decoded { value, faults, .. } = json::decode(text);
        // A view lacks most fields on purpose, so the list of unknown keys would only take memory.
        let decoded = Decoded {
            value,
            faults,
            ..Decoded::default()
        };
        Self { decoded, origin }
    }

    /// See [`Kind::trim`].
    pub fn trimmed(mut self) -> Self {
        self.decoded.value.trim();
        self
    }

    pub fn name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or("")
    }

    pub fn namespace(&self) -> &str {
        self.metadata().namespace.as_deref().unwrap_or("")
    }

    /// Names it as `namespace/name`, as OLM's messages do.
    pub fn id(&self) -> String {
        match (self.namespace(), K::GROUP) {
            ("", v1::GROUP) => self.name().to_owned(),
            (namespace, _) => format!("{namespace}/{}", self.name()),
        }
    }

    /// What it is sorted and found by.
    pub fn key(&self) -> (&str, &str) {
        (self.namespace(), self.name())
    }

    /// Whether a value of the wrong type lies at, above or below this JSON pointer.
    ///
    /// That value has a finding of its own, and reads as empty. A diagnosis that would conclude
    /// something from an empty value asks this first.
    pub fn has_wrong_type(&self, pointer: &str) -> bool {
        self.decoded.has_wrong_type_in(pointer)
    }

    /// Makes `finding` one about this object, at the place that the JSON pointer names.
    pub fn blame(&self, pointer: &str, finding: Finding) -> Finding {
        let reference = reference(K::KIND, self.namespace(), self.name());
        finding.about(reference).at(self.origin.at(pointer))
    }

    /// A finding for each value that does not have the type that its field requires.
    pub fn wrong_types(&self) -> Vec<Finding> {
        let code = match K::KIND {
            kinds::CSV => Code::InvalidCsv,
            _ => Code::InvalidObject,
        };
        let mut findings = Vec::new();
        for fault in &self.decoded.faults {
            let message = format!("OLM cannot decode {} {}: {fault}", K::KIND, self.id());
            let finding = Finding::error(code.clone(), message).help(fault.help());
            findings.push(self.blame(&fault.pointer, finding));
        }
        findings
    }
}

impl<K> Deref for Object<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.decoded.value
    }
}

/// Names an object in a finding. An empty namespace stands for none.
pub fn reference(kind: &str, namespace: &str, name: &str) -> ObjectRef {
    ObjectRef {
        namespace: (!namespace.is_empty()).then(|| namespace.to_owned()),
        ..ObjectRef::new(kind, name)
    }
}
