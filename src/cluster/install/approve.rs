//! Approves the one InstallPlan that a pinned version needs.

use serde_json::json;

use super::{Installer, error::InstallError};
use crate::{cluster::object::Object, kube::olm::InstallPlan, wording};

impl Installer<'_> {
    /// A namespace has one plan for all its Subscriptions, so approving it can start the upgrade
    /// of another operator. That takes `force`.
    pub(super) async fn approve_if_pinned(
        &self,
        plan: &Object<InstallPlan>,
    ) -> Result<(), InstallError> {
        let is_pinned_plan = self.installation.pinned.is_some() && plan.installs(self.csv_name);
        // Nobody can tell what a plan with a value of the wrong type would install.
        if !is_pinned_plan || plan.spec.approved || plan.has_wrong_type("/spec") {
            return Ok(());
        }
        let mut others = plan.spec.csv_names.clone();
        others.retain(|name| name != self.csv_name);
        // Dependencies are told by the steps, and a plan without a phase has none yet.
        if !others.is_empty() && plan.status.phase.is_empty() {
            return Ok(());
        }
        let (dependencies, foreign): (Vec<String>, Vec<String>) = others
            .into_iter()
            .partition(|name| plan.adds_as_dependency(name));
        if !foreign.is_empty() && !self.options.force {
            return Err(InstallError::SharedPlan {
                id: plan.id(),
                csvs: foreign,
            });
        }

        let patch = json!({"spec": {"approved": true}});
        self.cluster.change(plan, patch).await?;
        let mut sentence = format!("Approved InstallPlan {} for {}", plan.name(), self.csv_name);
        if !dependencies.is_empty() {
            let names = wording::list_all(&dependencies);
            sentence += &format!(", with its dependencies {names}");
        }
        if !foreign.is_empty() {
            let names = wording::list_all(&foreign);
            sentence += &format!(", and for other Subscriptions {names}");
        }
        self.report(sentence);
        Ok(())
    }
}
