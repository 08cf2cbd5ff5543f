//! Tests of linking and settling, on channels that are written in a short notation.

use proptest::prelude::*;

use super::*;
use crate::{
    catalog::{Bundle, Format, Package, Rank},
    finding::{Code, Finding, Origin},
};

/// Reads `name`, `name>replaced` or `name>replaced!skipped!skipped`. A name is also its version.
fn entry(spec: &str) -> Entry {
    let mut parts = spec.split('!');
    let first = parts.next().unwrap();
    let (name, replaces) = first.split_once('>').unwrap_or((first, ""));
    Entry {
        name: name.into(),
        replaces: replaces.into(),
        skips: parts.map(Into::into).collect(),
        ..Entry::default()
    }
}

/// Writes an entry in the notation that [`entry`] reads.
fn spec(entry: &Entry) -> String {
    let mut spec = entry.name.clone();
    if !entry.replaces.is_empty() {
        spec += &format!(">{}", entry.replaces);
    }
    for skip in &entry.skips {
        spec += &format!("!{skip}");
    }
    spec
}

fn member(spec: &str) -> Member {
    let entry = entry(spec);
    let rank = Rank::new(&entry.name.parse().unwrap(), "");
    Member {
        entry,
        rank,
        channels: vec!["stable".into()],
        channels_origin: Origin::default(),
    }
}

/// The entries of all channels, and the codes of the findings.
fn outcome(channels: &[Channel], findings: &[Finding]) -> (String, Vec<Code>) {
    let entries = channels.iter().flat_map(|channel| &channel.entries);
    let specs: Vec<String> = entries.map(spec).collect();
    let codes = findings.iter().map(|finding| finding.code.clone());
    (specs.join(" "), codes.collect())
}

fn linked(members: &[Member], mode: Option<Mode>) -> (String, Vec<Code>) {
    let mut linker = Linker::new(members, false);
    outcome(&linker.link(mode), &linker.findings)
}

fn link(specs: &str, mode: Option<Mode>) -> (String, Vec<Code>) {
    linked(&specs.split(' ').map(member).collect::<Vec<_>>(), mode)
}

/// Settles a package with one channel, whose bundles are all there but the `lost` ones.
fn settled(entries: Vec<Entry>, lost: &[&str]) -> (Package, Vec<Finding>) {
    let mut package = Package::new("p", Format::Fbc, Origin::default());
    package.default_channel = "stable".into();
    let readable = entries
        .iter()
        .filter(|entry| !lost.contains(&entry.name.as_str()));
    package.bundles = readable
        .map(|entry| Bundle::new(&entry.name, entry.name.parse().unwrap(), Origin::default()))
        .collect();
    package.channels = vec![Channel {
        name: "stable".into(),
        entries,
        ..Channel::default()
    }];
    settle(Draft {
        lost: lost.iter().map(|name| name.to_string()).collect(),
        ..package.into()
    })
}

fn serve(specs: &str, lost: &[&str]) -> (String, Vec<Code>) {
    let (package, findings) = settled(specs.split(' ').map(entry).collect(), lost);
    outcome(&package.channels, &findings)
}

#[test]
fn each_mode_makes_its_own_edges() {
    let specs = "1.1.1>1.0.0!1.1.0 1.0.0 1.1.0>1.0.0";
    assert_eq!(link(specs, None).0, "1.0.0 1.1.0 1.1.1>1.0.0!1.1.0");
    assert_eq!(
        link(specs, Some(Mode::Semver)).0,
        "1.0.0 1.1.0>1.0.0 1.1.1>1.1.0"
    );
    assert_eq!(
        link("1.0.0 1.0.1 1.1.0 1.1.1", Some(Mode::SemverSkipPatch)).0,
        "1.0.0 1.0.1!1.0.0 1.1.0 1.1.1>1.0.1!1.1.0"
    );
    assert_eq!(link("1.10.0 1.9.0", None).0, "1.9.0 1.10.0>1.9.0");
}

#[test]
fn bundles_off_the_chain_are_reported() {
    assert_eq!(
        link("1.0.0 1.0.1>1.0.0 1.1.0>1.0.0", None),
        ("1.0.0 1.1.0>1.0.0".into(), vec![Code::DroppedFromChannel])
    );
    assert_eq!(
        link("1.0.0 3.0.0>2.0.0", None),
        (
            "3.0.0>2.0.0".into(),
            vec![Code::ReplacesMissing, Code::Stranded]
        )
    );
}

#[test]
fn no_edge_is_invented_across_an_unreadable_bundle() {
    let mut members = ["1.0.0", "2.0.0", "3.0.0", "4.0.0"].map(member);
    members[1].entry.name.clear();
    assert_eq!(
        linked(&members, None),
        ("3.0.0 4.0.0>3.0.0".into(), vec![Code::Stranded])
    );
    assert_eq!(
        serve("1.0.0 2.0.0>1.0.0 3.0.0>2.0.0", &["2.0.0"]),
        ("3.0.0>2.0.0".into(), vec![Code::Stranded])
    );
}

#[test]
fn a_lost_head_is_not_succeeded_by_a_bundle_that_it_skipped() {
    assert_eq!(
        serve("1.0.0 1.0.1 2.0.0>1.0.0!1.0.1", &["2.0.0"]),
        ("1.0.0".into(), vec![Code::Stranded])
    );
}

#[test]
fn a_channel_with_two_heads_or_a_cycle_is_left_out() {
    assert_eq!(
        serve("1.0.0 2.0.0", &[]),
        (String::new(), vec![Code::MultipleHeads])
    );
    for circle in [
        "1.0.0>1.0.0",
        "1.0.0!2.0.0 2.0.0>1.0.0",
        "1.0.0>2.0.0 2.0.0>1.0.0 3.0.0>2.0.0",
    ] {
        assert_eq!(
            serve(circle, &[]),
            (String::new(), vec![Code::Cycle]),
            "{circle}"
        );
    }
}

#[test]
fn a_skip_cuts_the_chain_but_costs_nothing() {
    let specs = "1.0.0 2.0.0>1.0.0 3.0.0>2.0.0!2.0.0";
    assert_eq!(serve(specs, &[]), (specs.into(), vec![Code::Stranded]));
}

/// Up to five entries with any edges, which may lead to a bundle that is not among them.
fn any_entries() -> impl Strategy<Value = Vec<Entry>> {
    let edges_of_one = "(>[0-5]\\.0\\.0)?(![0-5]\\.0\\.0){0,2}";
    let named = |(major, edges): (usize, String)| entry(&format!("{major}.0.0{edges}"));
    prop::collection::vec(edges_of_one, 1..6)
        .prop_map(move |edges| edges.into_iter().enumerate().map(named).collect())
}

fn any_members_in_two_orders() -> impl Strategy<Value = (Vec<Member>, Vec<Member>)> {
    any_entries().prop_flat_map(|entries| {
        let members: Vec<Member> = entries.iter().map(|entry| member(&spec(entry))).collect();
        (Just(members.clone()), Just(members).prop_shuffle())
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn what_is_served_has_one_head_and_only_written_edges(
        entries in any_entries(),
        lost in "[0-7]\\.0\\.0",
    ) {
        let written: Vec<String> = entries.iter().map(spec).collect();
        let (package, findings) = settled(entries, &[&lost]);
        for channel in &package.channels {
            prop_assert!(channel.graph().head().is_some());
            prop_assert!(channel.graph().cycle().is_empty());
            for entry in &channel.entries {
                prop_assert!(written.contains(&spec(entry)));
                prop_assert!(package.bundle(&entry.name).is_some());
            }
        }
        let reports_a_loss = findings.iter().any(|finding| finding.left_out);
        prop_assert!(package.unserved_bundles.is_empty() || reports_a_loss);
    }

    #[test]
    fn linking_ignores_the_order_of_reading(
        (members, shuffled) in any_members_in_two_orders(),
        mode in prop::sample::select(vec![Mode::Replaces, Mode::Semver, Mode::SemverSkipPatch]),
    ) {
        prop_assert_eq!(linked(&members, Some(mode)), linked(&shuffled, Some(mode)));
    }
}
