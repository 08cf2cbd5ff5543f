//! Explains why a query matches nothing, with the nearest names.
//!
//! Each message starts with opm's words, for those who search their logs for them.

use rusqlite::Connection;

use super::{
    Query, Result,
    read::{column, served_names},
};
use crate::{catalog::Miss, kube::Gvk, wording};

pub fn explain(connection: &Connection, query: &Query) -> Result<Miss> {
    let message = match query {
        Query::Package(package) => no_package(connection, package)?,
        Query::Bundle {
            package,
            channel,
            name,
        } => not_in_channel(connection, package, channel, Some(name))?,
        Query::Head { package, channel }
        | Query::Successor {
            package, channel, ..
        } => not_in_channel(connection, package, channel, None)?,
        Query::Successors(older) => format!("no channel entries found that replace {older}"),
        Query::Providers(api) | Query::LatestProviders(api) | Query::DefaultProvider(api) => {
            no_provider(connection, api)?
        }
        Query::Packages | Query::Bundles(..) | Query::Custom { .. } => "not found".to_owned(),
    };
    Ok(Miss(message))
}

fn hint(wanted: &str, names: &[String]) -> String {
    wording::hint(wanted, names.iter().map(String::as_str))
}

fn no_package(connection: &Connection, package: &str) -> Result<String> {
    let hint = hint(package, &served_names(connection)?);
    Ok(format!("package {package:?} not found{hint}"))
}

/// Names the first of the package, the channel and the bundle that is missing. If all are there,
/// what was missing is a successor.
fn not_in_channel(
    connection: &Connection,
    package: &str,
    channel: &str,
    bundle: Option<&str>,
) -> Result<String> {
    let sql = "SELECT c.name FROM packages p JOIN channels c ON c.package = p.id WHERE p.name = ?";
    let channels: Vec<String> = column(connection, sql, [package])?;
    if channels.is_empty() {
        return no_package(connection, package);
    }
    let place = format!("package {package:?}, channel {channel:?}");
    if !channels.iter().any(|name| name == channel) {
        let others = wording::list(&channels);
        let hint = hint(channel, &channels);
        return Ok(format!("{place} not found; it has {others}{hint}"));
    }
    let Some(bundle) = bundle else {
        return Ok(format!(
            "no entry found for {place}: nothing there replaces or skips that name"
        ));
    };
    let sql = "SELECT e.name FROM packages p JOIN entries e ON e.package = p.id
               WHERE p.name = ? AND e.channel = ?";
    let hint = hint(bundle, &column(connection, sql, (package, channel))?);
    Ok(format!("{place}, bundle {bundle:?} not found{hint}"))
}

fn no_provider(connection: &Connection, api: &Gvk) -> Result<String> {
    let sql = "SELECT DISTINCT api_group || '/' || version || '/' || kind FROM apis
               WHERE api_group = ?1 OR kind = ?2 COLLATE NOCASE";
    let near: Vec<String> = column(connection, sql, [&api.group, &api.kind])?;
    let named = format!(
        "group:{:?} version:{:?} kind:{:?}",
        api.group, api.version, api.kind
    );
    let wanted = api.to_string();
    if near.contains(&wanted) {
        return Ok(format!(
            "no entry found that provides {named}: only bundles that are not such a head do"
        ));
    }
    let hint = hint(&wanted, &near);
    Ok(format!(
        "no channel entries found that provide {named}{hint}"
    ))
}
