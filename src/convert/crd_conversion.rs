//! A CRD's `spec.conversion`, which says how the API server converts between the CRD's versions.

use serde::Deserialize;

/// The field as either API version spells it. `C` is the type to read the client configuration as.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Conversion<C: Default> {
    strategy: String,
    /// Only v1 has this field.
    webhook: Option<Webhook<C>>,
    /// v1beta1 has this field and the next in place of `webhook`.
    webhook_client_config: C,
    conversion_review_versions: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook<C: Default> {
    pub client_config: C,
    pub conversion_review_versions: Vec<String>,
}

impl<C: Default> Conversion<C> {
    /// The webhook that converts, unless the strategy is to change nothing but `apiVersion`.
    pub fn into_webhook(self) -> Option<Webhook<C>> {
        if self.strategy != "Webhook" {
            return None;
        }
        Some(self.webhook.unwrap_or(Webhook {
            client_config: self.webhook_client_config,
            conversion_review_versions: self.conversion_review_versions,
        }))
    }
}

impl<C: Default> Webhook<C> {
    /// The versions of ConversionReview that it takes, or the default of v1beta1 if it states none.
    pub fn review_versions(&self) -> Vec<String> {
        if self.conversion_review_versions.is_empty() {
            vec!["v1beta1".to_owned()]
        } else {
            self.conversion_review_versions.clone()
        }
    }
}
