//! A blob of the catalog that a template expands to.
//!
//! Only the few fields that expanding needs are read here. The blob is passed on as it is written,
//! so the reader of the expanded catalog reports whatever is wrong with it.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    catalog::{
        Property, Rank,
        property::{self, Meaning},
        schema,
    },
    finding::Origin,
    json::Json,
};

#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Blob(Json);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    schema: String,
    package: String,
    name: String,
    image: String,
    properties: Vec<property::Written>,
}

impl From<Value> for Blob {
    fn from(value: Value) -> Self {
        Self(Json::from(&value))
    }
}

impl Blob {
    pub fn to_value(&self) -> Value {
        self.0.to_value()
    }

    fn fields(&self) -> &Fields {
        &self.0.view().value
    }

    pub fn is_channel_of(&self, package: &str) -> bool {
        let fields = self.fields();
        fields.schema == schema::CHANNEL && fields.package == package
    }

    pub fn is_bundle(&self, package: &str, name: &str) -> bool {
        let fields = self.fields();
        fields.schema == schema::BUNDLE && fields.package == package && fields.name == name
    }

    /// The image, if this is a bundle without properties, which the image has to supply.
    pub fn image_to_pull(&self) -> Option<&str> {
        let view = self.0.view::<Fields>();
        let has_properties =
            !view.value.properties.is_empty() || view.has_wrong_type("/properties");
        let is_bare_bundle = view.value.schema == schema::BUNDLE && !has_properties;
        is_bare_bundle.then_some(&view.value.image)
    }

    /// The version and release that a bundle's `olm.package` property states.
    pub fn rank(&self) -> Option<Rank> {
        let mut properties = self.fields().properties.iter();
        let written = properties.find(|written| written.kind == property::PACKAGE)?;
        let property = Property::new(&written.kind, written.value.clone(), Origin::default());
        let Meaning::Package(stated) = property.meaning() else {
            return None;
        };
        let version = stated.value.version.parse().ok()?;
        Some(Rank::new(&version, &stated.value.release))
    }
}
