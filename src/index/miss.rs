//! Why a query matches nothing, with the nearest names.

use rusqlite::Connection;

use super::{
    Query,
    read::{column, served_names},
};
use crate::catalog::{Gvk, suggest};

fn hint(wanted: &str, names: &[String]) -> String {
    suggest::hint(wanted, names.iter().map(String::as_str))
}

/// Starts with opm's words, for those who search logs for them.
pub fn explain(connection: &Connection, query: &Query) -> anyhow::Result<String> {
    let (package, channel) = match query {
        Query::Package(package) => (package, ""),
        Query::Bundle {
            package, channel, ..
        }
        | Query::Head { package, channel }
        | Query::Successor {
            package, channel, ..
        } => (package, channel.as_str()),
        Query::Successors(older) => {
            return Ok(format!("no channel entries found that replace {older}"));
        }
        Query::Providers(api) | Query::LatestProviders(api) | Query::DefaultProvider(api) => {
            let sql = "SELECT DISTINCT api_group || '/' || version || '/' || kind FROM apis WHERE api_group = ?1 OR kind = ?2 COLLATE NOCASE";
            let near: Vec<String> = column(connection, sql, [&api.group, &api.kind])?;
            let Gvk {
                group,
                version,
                kind,
            } = api;
            let named = format!("group:{group:?} version:{version:?} kind:{kind:?}");
            return Ok(match near.contains(&api.to_string()) {
                true => format!(
                    "no entry found that provides {named}: only bundles that are not such a head do"
                ),
                false => format!(
                    "no channel entries found that provide {named}{}",
                    hint(&api.to_string(), &near)
                ),
            });
        }
        Query::Packages | Query::Bundles(..) | Query::Custom { .. } => {
            return Ok("not found".to_owned());
        }
    };
    let sql = "SELECT c.name FROM packages p JOIN channels c ON c.package = p.id WHERE p.name = ?";
    let channels: Vec<String> = column(connection, sql, [package])?;
    Ok(match query {
        _ if channels.is_empty() => {
            format!(
                "package {package:?} not found{}",
                hint(package, &served_names(connection)?)
            )
        }
        _ if !channels.iter().any(|name| name == channel) => {
            format!(
                "package {package:?}, channel {channel:?} not found; it has {}{}",
                suggest::list(&channels),
                hint(channel, &channels)
            )
        }
        Query::Bundle { name, .. } => {
            let sql = "SELECT e.name FROM packages p JOIN entries e ON e.package = p.id WHERE p.name = ? AND e.channel = ?";
            let hint = hint(name, &column(connection, sql, (package, channel))?);
            format!("package {package:?}, channel {channel:?}, bundle {name:?} not found{hint}")
        }
        _ => format!(
            "no entry found for package {package:?}, channel {channel:?}: nothing there replaces or skips that name"
        ),
    })
}
