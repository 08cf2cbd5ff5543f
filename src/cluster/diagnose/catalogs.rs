//! Whether OLM can reach its catalogs.

use std::collections::{HashMap, HashSet};

use jiff::SignedDuration;
use serde_json::json;

use super::{
    addresses::correct_address,
    pods::{Gravity, Report},
    repairs::{destroying, harmless},
    resolution,
    trouble::Trouble,
};
use crate::{
    cluster::{
        object::Object,
        state::{Clock, State},
    },
    finding::{Code, Finding},
    kube::olm::{CatalogSource, Kind, Pod, marks},
    wording,
};

/// A connection that was lost less long ago than this may be that of a server which is restarting.
const RESTART_TIME: SignedDuration = SignedDuration::from_secs(10);

/// Also returns the IDs of the catalogs that are not READY.
pub fn check(state: &State) -> (Vec<Trouble>, HashSet<String>) {
    let subscriptions = state.subscriptions.all();
    let followed = HashSet::<String>::from_iter(subscriptions.iter().map(|one| one.catalog_id()));
    let mut pods: HashMap<_, Vec<_>> = HashMap::new();
    for pod in state.pods.all() {
        for mark in [marks::CATALOG, marks::CATALOG_UPDATE] {
            if let Some(name) = pod.label(mark) {
                pods.entry((pod.namespace(), name, mark))
                    .or_default()
                    .push(pod);
            }
        }
    }
    let (mut troubles, mut failing) = (Vec::new(), HashSet::new());
    for source in state.catalogs.all() {
        let is_followed = followed.contains(&source.id());
        if !is_followed && !matters(state, source) {
            continue;
        }
        let pods_with = |mark| pods.get(&(source.namespace(), source.name(), mark));
        let catalog = Catalog {
            state,
            source,
            pods: pods_with(marks::CATALOG).map_or(&[], Vec::as_slice),
            is_followed,
        };
        let faults = catalog.pods.iter().flat_map(|pod| pod.wrong_types());
        troubles.extend(
            source
                .wrong_types()
                .into_iter()
                .chain(faults)
                .map(Trouble::lasting),
        );
        let trouble = if source.connection() == "READY" {
            let updates = pods_with(marks::CATALOG_UPDATE);
            catalog.stale(updates.map_or(&[], Vec::as_slice))
        } else {
            failing.insert(source.id());
            catalog.invalid_address().or_else(|| catalog.unreachable())
        };
        troubles
            .extend(trouble.map(|one| one.map(|finding| source.blame("/spec/address", finding))));
    }
    (troubles, failing)
}

/// If one namespace was asked about, a catalog of another matters only if OLM resolves it with that.
fn matters(state: &State, catalog: &Object<CatalogSource>) -> bool {
    let Some(asked) = state
        .namespace
        .as_deref()
        .filter(|asked| *asked != catalog.namespace())
    else {
        return true;
    };
    let subscriptions = state.subscriptions.within(asked);
    let is_blamed =
        |cause: &str| resolution::blamed_catalogs(cause).any(|(id, _)| id == catalog.id());
    let mut failures = subscriptions
        .iter()
        .filter_map(|one| one.condition("ResolutionFailed"));
    let mut seen = state.catalogs_seen_from(asked).into_iter();
    !subscriptions.is_empty() && seen.any(|one| one.key() == catalog.key())
        || failures.any(|failure| is_blamed(&failure.message))
}

struct Catalog<'a> {
    state: &'a State,
    source: &'a Object<CatalogSource>,
    pods: &'a [&'a Object<Pod>],
    /// Whether a Subscription that was read names it.
    is_followed: bool,
}

impl Catalog<'_> {
    fn invalid_address(&self) -> Option<Trouble> {
        let source = self.source;
        let address = &source.spec.address;
        if address.is_empty()
            || !source.spec.image.is_empty()
            || source.has_wrong_type("/spec/image")
        {
            return None;
        }
        let (problem, corrected) = correct_address(address)?;
        let id = source.id();
        let message =
            format!("the address of CatalogSource {id}, {address}, is not valid: {problem}");
        let patch = self
            .state
            .kubectl
            .patch(source, &json!({"spec": {"address": corrected}}));
        let advice = format!("set spec.address to \"{corrected}\"");
        let finding = Finding::error(Code::InvalidAddress, message).fix(advice, harmless(patch));
        Some(Trouble::lasting(finding))
    }

    fn unreachable(&self) -> Option<Trouble> {
        let (state, source) = (self.state, self.source);
        if source.has_wrong_type("/status") {
            return None;
        }
        let pods = Report::of(state, self.pods);
        let words = &source.status.message;
        let (is_fault, cause) = match (source.connection(), &pods.ailment) {
            (_, Some(ailment)) => (ailment.is_fault(), format!(": its pod {}", ailment.clause)),
            _ if !words.is_empty() => (true, format!(": {words}")),
            ("TRANSIENT_FAILURE", None) => (true, String::new()),
            ("", None) => (false, " yet: it has not tried".to_owned()),
            (other, None) => (false, format!(" yet: the connection is {other}")),
        };
        let spec = &source.spec;
        let target = [&spec.image, &spec.address, &spec.config_map]
            .into_iter()
            .find(|one| !one.is_empty());
        let message = format!(
            "OLM cannot reach CatalogSource {}{}{cause}. That stops every Subscription in {}",
            source.id(),
            target.map_or(String::new(), |target| format!(" at {target}")),
            match state.global_namespace.as_deref() == Some(source.namespace()) {
                true => "every namespace",
                false => source.namespace(),
            },
        );
        let finding = match is_fault {
            true => Finding::error(Code::CatalogUnreachable, message),
            false => Finding::warning(Code::CatalogUnreachable, message),
        };
        // OLM renews the time of a dead connection now and then, so a cluster is watched instead.
        let is_live = state.clock == Clock::ApiServer;
        let observed = source.observed_at();
        let is_fresh = observed.is_some_and(|time| state.now.duration_since(time) < RESTART_TIME);
        let since = source.edited_at().max(pods.advanced_at);
        let since = since.max(observed.filter(|_| !is_live && !is_fault));
        let trouble = Trouble::patient(self.advise(finding, &pods), since);
        Some(
            trouble
                .with_grace(pods.grace)
                .refused_if(pods.is(Gravity::Refused))
                .doubted_if(is_live && is_fresh),
        )
    }

    fn advise(&self, finding: Finding, pods: &Report) -> Finding {
        let (state, source) = (self.state, self.source);
        let look = self.where_to_look(pods);
        // Subscriptions that were not read may follow a global catalog.
        let are_followers_known = match &state.namespace {
            Some(asked) => {
                asked == source.namespace() && state.global_namespace.as_ref() != Some(asked)
            }
            None => true,
        };
        let holds_others_up = match state.global_namespace.as_deref() == Some(source.namespace()) {
            true => state.subscriptions.len() > 0,
            false => !state.subscriptions.within(source.namespace()).is_empty(),
        };
        if self.is_followed || !holds_others_up || !finding.is_error() {
            return finding.help(look);
        }
        let advice = match are_followers_known {
            true => format!("{look}. No Subscription names it, so you could delete it instead"),
            false => format!("{look}. If no other namespace needs it, you could delete it instead"),
        };
        let loss = format!(
            "the CatalogSource {}, and no installed operator",
            source.id()
        );
        finding.fix(
            advice,
            destroying(loss, state.kubectl.on("delete", source, &[])),
        )
    }

    fn where_to_look(&self, pods: &Report) -> String {
        let (kubectl, source) = (&self.state.kubectl, self.source);
        let address = &source.spec.address;
        if let Some(ailment) = &pods.ailment {
            return ailment.look.clone();
        }
        if !source.spec.image.is_empty() && source.status.message.is_empty() {
            let selector = format!("{}={}", marks::CATALOG, source.name());
            let describe = kubectl.run(source.namespace(), &["describe", "pods", "-l", &selector]);
            return format!("look at its pod: {describe}");
        }
        if address.is_empty() || !source.status.message.is_empty() {
            return format!(
                "correct what OLM names: {}",
                kubectl.on("edit", source, &[])
            );
        }
        let server = wording::word(&format!("grpc://{address}"));
        let is_loopback = ["localhost:", "127.", "[::1]"]
            .iter()
            .any(|start| address.starts_with(start));
        let caveat = match is_loopback {
            true => "in a pod, this address is OLM's own pod, not your machine",
            false => "OLM's NetworkPolicy allows only port 50051",
        };
        format!("check the port and the server with `olmcat doctor {server}`; {caveat}")
    }

    /// A catalog that is READY may still have stopped taking in newer images.
    fn stale(&self, updates: &[&Object<Pod>]) -> Option<Trouble> {
        let (source, kubectl) = (self.source, &self.state.kubectl);
        let ailment = Report::of(self.state, updates)
            .ailment
            .filter(|one| one.is_fault());
        let (cause, help) = match ailment {
            Some(ailment) => (
                format!("the pod with its newer image {}", ailment.clause),
                ailment.look,
            ),
            None if source.status.message.is_empty() => return None,
            None => (
                format!(
                    "OLM says {}: {}",
                    source.status.reason, source.status.message
                ),
                format!("correct that: {}", kubectl.on("edit", source, &[])),
            ),
        };
        let message = format!(
            "CatalogSource {} answers, but may be out of date: {cause}",
            source.id()
        );
        Some(Trouble::lasting(
            Finding::warning(Code::CatalogUnreachable, message).help(help),
        ))
    }
}
