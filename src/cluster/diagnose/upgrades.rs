//! What the resolver says of a namespace. When an upgrade cannot be resolved, OLM stays at the old
//! version and calls that the latest, so only the catalog shows the fault.

use serde_json::json;

use super::{
    repairs::harmless,
    scene::{Scene, blame},
    trouble::Trouble,
};
use crate::{
    catalog::QueryError,
    cluster::{contents::View, describe, object::Object},
    finding::{Code, Finding, Severity},
    kube::olm::Subscription,
    plan::{Aim, Move, Namespace, Refusal, Resolver, Route},
    wording,
};

/// The resolver's own account of a namespace in which OLM's has failed. There is none unless the
/// catalogs hold what every Subscription follows, and lead to a conflict too.
pub fn explain_failure(scene: &Scene) -> Option<Finding> {
    let view = scene.contents.view(scene.name)?;
    let mut resolver = Resolver::new(&view.catalogs);
    let (namespace, followed) = describe(scene, &view, &resolver).ok()?;
    if followed.len() < scene.subscriptions.len() {
        return None;
    }
    let conflict = resolver.resolve(&namespace.question()).ok()?.err()?;
    let mut finding = conflict.led_by(&format!("OLM can install nothing in {}", scene.name));
    // The code of a fault does not depend on whether the catalogs could be read.
    if finding.code == Code::DependencyConflict {
        finding.code = Code::ResolutionFailed;
    }
    reword_help(&mut finding, scene);
    Some(finding)
}

/// The resolver's own advice is for the author of a catalog, and names the flags of `plan`.
fn reword_help(finding: &mut Finding, scene: &Scene) {
    if finding.code == Code::UnmetDependency {
        let help = format!(
            "add it to the catalog, or give {} another CatalogSource that has it",
            scene.name
        );
        finding.help = Some(help);
    }
}

/// The loop that the namespace's upgrades lead into, if the catalogs can be read and have one.
pub fn loop_ahead(scene: &Scene) -> Option<Trouble> {
    let view = scene.contents.view(scene.name)?;
    let mut resolver = Resolver::new(&view.catalogs);
    let (namespace, followed) = describe(scene, &view, &resolver).ok()?;
    let route = Route::find(&mut resolver, &namespace, Aim::AllHeads).ok()?;
    loop_in(&route, &followed)
}

fn loop_in(route: &Route, subscriptions: &[&Object<Subscription>]) -> Option<Trouble> {
    let finding = route.findings.iter().find(|one| one.code == Code::Cycle)?;
    let mut subscriptions = subscriptions.iter();
    let subscription =
        subscriptions.find(|one| Some(&one.spec.package) == finding.package.as_ref())?;
    Some(Trouble::lasting(
        subscription.blame("/status/state", finding.clone()),
    ))
}

/// Whether each Subscription of a namespace in which all is quiet has the CSV that it should have.
pub fn check(scene: &Scene) -> Vec<Trouble> {
    let mut troubles = Vec::new();
    let is_short =
        |subscription: &&Object<Subscription>| match scene.contents.is_at_head(subscription) {
            Ok(is_at_head) => !is_at_head,
            Err(cause) => {
                troubles.push(unread(subscription, &cause));
                false
            }
        };
    let legible = scene.subscriptions.iter();
    let legible = legible.filter(|one| one.wrong_types().is_empty());
    let short = Vec::from_iter(legible.filter(is_short));
    if let Some(first) = short.first()
        && let Some(view) = scene.contents.view(scene.name)
    {
        match ask_resolver(scene, &view, &short) {
            Ok(found) => troubles.extend(found),
            Err(error) => troubles.push(unread(first, &wording::with_causes(&error))),
        }
    }
    troubles
}

fn unread(subscription: &Object<Subscription>, cause: &str) -> Trouble {
    let (id, source) = (subscription.catalog_id(), &subscription.spec.source);
    let message = format!(
        "the catalog {id} cannot be read from here ({cause}), so an upgrade in {} that OLM cannot resolve would be missed",
        subscription.namespace()
    );
    let help = format!(
        "name its content with --catalog {}",
        wording::word(&format!("{source}=SOURCE"))
    );
    Trouble::lasting(subscription.blame(
        "/spec/source",
        Finding::note(Code::NotChecked, message).help(help),
    ))
}

/// Also returns the Subscriptions whose channels the catalogs hold.
fn describe<'a>(
    scene: &Scene<'a>,
    view: &View,
    resolver: &Resolver,
) -> Result<(Namespace, Vec<&'a Object<Subscription>>), QueryError> {
    let objects = Vec::from_iter(scene.subscriptions);
    let mut namespace = Namespace {
        name: scene.name.to_owned(),
        installed: describe::operators(&Vec::from_iter(scene.csvs), &objects),
        sees_other_catalogs: view.is_partial,
        ..Namespace::default()
    };
    let mut followed = Vec::new();
    for object in objects {
        let name = view.name_for(object);
        let (mut subscription, refusal) = describe::subscription(
            object,
            name.as_deref().unwrap_or(""),
            None,
            &namespace.installed,
            resolver,
        );
        match refusal {
            Some(Refusal::Query(error)) => return Err(error),
            None if name.is_some() => followed.push(object),
            _ => subscription.catalog = None,
        }
        if subscription.catalog.is_some() || subscription.installed.is_some() {
            namespace.subscriptions.push(subscription);
        }
    }
    Ok((namespace, followed))
}

fn ask_resolver(
    scene: &Scene,
    view: &View,
    short: &[&Object<Subscription>],
) -> Result<Vec<Trouble>, QueryError> {
    let mut resolver = Resolver::new(&view.catalogs);
    let (namespace, followed) = describe(scene, view, &resolver)?;
    let is_followed =
        |one: &&&Object<Subscription>| followed.iter().any(|other| other.name() == one.name());
    let (known, unknown): (Vec<_>, Vec<_>) = short.iter().partition(is_followed);
    let mut troubles = Vec::from_iter(unknown.into_iter().map(|one| vanished(view, one)));
    let Some(&first) = known.first() else {
        return Ok(troubles);
    };
    let subscriber = |package: Option<&str>| {
        let found = known.iter().find(|one| Some(&*one.spec.package) == package);
        *found.unwrap_or(&first)
    };
    let route = Route::find(&mut resolver, &namespace, Aim::AllHeads)?;
    if let Some(trouble) = loop_in(&route, &known) {
        troubles.push(trouble);
        return Ok(troubles);
    }
    if let Some(moves) = route.steps.first() {
        let upgrades = moves.iter().filter(|one| one.from.is_some());
        troubles.extend(
            upgrades.map(|one| due(scene, view, subscriber(Some(&one.offer.package.name)), one)),
        );
        return Ok(troubles);
    }
    for mut finding in route.findings {
        let subscription = subscriber(finding.package.as_deref());
        finding.message = format!(
            "OLM calls {} up to date, but {}",
            scene.name, finding.message
        );
        reword_help(&mut finding, scene);
        if finding.code == Code::Stranded && is_ahead(scene, view, subscription) {
            finding.severity = Severity::Warning;
        }
        troubles.push(Trouble::lasting(
            subscription.blame("/status/state", finding),
        ));
    }
    Ok(troubles)
}

/// Whether its version is above the head of its channel, which then may yet catch up with it.
fn is_ahead(scene: &Scene, view: &View, subscription: &Subscription) -> bool {
    let compare = || {
        let installed: semver::Version = scene
            .csv(&subscription.status.current_csv)?
            .spec
            .version
            .parse()
            .ok()?;
        let (_, package) = view.package_of(subscription)?;
        let (_, head) = package.choose(subscription.channel(), None).ok()?;
        Some(installed >= head.version)
    };
    compare().unwrap_or(false)
}

/// OLM notices that a package or a channel has gone only when it lists the catalog again.
fn vanished(view: &View, subscription: &Object<Subscription>) -> Trouble {
    let (id, spec) = (subscription.id(), &subscription.spec);
    let wanted = match subscription.channel() {
        Some(channel) => format!("the channel {channel} of {}", spec.package),
        None => format!("the package {}", spec.package),
    };
    if !view.is_live {
        return unread(subscription, &format!("the sources lack {wanted}"));
    }
    let message = format!(
        "Subscription {id} follows {wanted}, which the catalog {} no longer serves",
        subscription.catalog_id()
    );
    let finding = Finding::error(Code::UnknownChannel, message)
        .help("change the Subscription, or put that back into the catalog");
    Trouble::lasting(blame(subscription, "/spec/channel", finding)).doubted_if(true)
}

/// An upgrade that OLM could make, and has not planned.
fn due(scene: &Scene, view: &View, subscription: &Object<Subscription>, step: &Move) -> Trouble {
    let message = format!(
        "Subscription {} is at {}, and OLM has not yet planned the upgrade to {}",
        subscription.id(),
        subscription.status.current_csv,
        step.offer.bundle().name
    );
    let spec = &subscription.spec;
    let catalog = scene
        .state
        .catalogs
        .find(&spec.source_namespace, &spec.source);
    let Some(catalog) = catalog.filter(|_| view.is_live && step.left_open.is_empty()) else {
        let help = "OLM keeps a listing for up to 30 minutes; or its catalogs hold something else than those that were read";
        return Trouble::open_ended(blame(
            subscription,
            "/status/state",
            Finding::warning(Code::Installing, message).help(help),
        ));
    };
    let reconnect = scene
        .kubectl
        .patch(catalog, &json!({"status": {"registryService": null}}));
    let advice =
        "OLM keeps a listing for up to 30 minutes; if this lasts, have it connect and list again";
    let finding = Finding::note(Code::Installing, message).fix(advice, harmless(reconnect));
    // Nothing says when the content of a catalog has changed.
    Trouble::patient(
        blame(subscription, "/status/state", finding),
        scene.prompted_at.max(subscription.updated_at()),
    )
    .doubted_if(true)
}
