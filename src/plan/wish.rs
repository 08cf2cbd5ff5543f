//! What a user asks for one package, under either OLM, and its plan in an empty cluster.

use super::{Extension, Group, Namespace, Plan, Request, Resolver, Setting, extension_name};
use crate::{
    catalog::{Catalogs, Miss, Package, QueryError, WantedVersions, graph::Installed},
    kube::{Csv, Target},
};

#[derive(Clone, Copy, Default)]
pub struct Wish<'a> {
    pub package: &'a str,
    /// OLM v0 takes only the first. If there are none, it follows the default one, and OLM v1 all.
    pub channels: &'a [String],
    /// The version or CSV to install. Under OLM v1 it may be a range.
    pub version: Option<&'a str>,
    /// The version or CSV that is installed already.
    pub from: Option<&'a str>,
    pub is_self_certified: bool,
    pub namespace: Option<&'a str>,
    /// If there are none, the operator watches all namespaces if it can, and else its own.
    pub watched: &'a [String],
}

impl<'a> Wish<'a> {
    pub fn request(&self) -> Request<'a> {
        Request {
            package: self.package,
            channel: self.channels.first().map(String::as_str),
            version: self.version,
            from: self.from,
        }
    }

    /// What the OLM of the `target` does in a cluster that holds nothing else.
    pub fn plan(&self, catalogs: &Catalogs, target: &Target) -> Result<Plan, QueryError> {
        let setting = Setting::imagined(target);
        if target.is_v1() {
            return Plan::of_extension(catalogs, &self.extension(catalogs, target)?, &setting);
        }
        let mut namespace = Namespace {
            name: self.namespace.unwrap_or_default().to_owned(),
            ..Namespace::default()
        };
        if !self.watched.is_empty() {
            // The install mode depends on whether the operator's own namespace is among them.
            namespace.name = self.home(catalogs);
            namespace.group = Some(Group {
                namespace: namespace.name.clone(),
                targets: self.watched.to_vec(),
                ..Group::default()
            });
        }
        let mut resolver = Resolver::new(catalogs);
        match self.request().add_to(&mut namespace, &mut resolver) {
            Ok(aim) => Plan::make(&mut resolver, &namespace, aim, &setting),
            Err(refusal) => Plan::refused(refusal),
        }
    }

    /// Where `subscribe` would put the operator. If the wish names nothing, its plan says so.
    pub fn home(&self, catalogs: &Catalogs) -> String {
        let suggested = || {
            let (place, package) = catalogs.find_package(self.package, None).ok()?;
            let (_, bundle) = package.choose(self.request().channel, self.version).ok()?;
            let catalog = catalogs.members()[place].catalog;
            let bundle = catalog.whole_bundle(&package.name, &bundle.name).ok()?;
            let csv = package.csv_of(&bundle)?;
            let csv = &csv.view::<Csv>().value;
            Some(csv.default_namespace(&package.name).to_owned())
        };
        let named = self.namespace.map(str::to_owned);
        named.or_else(suggested).unwrap_or(self.package.to_owned())
    }

    /// The versions that OLM v1 is asked for. The name of a CSV stands for its version.
    pub fn versions(&self, package: Option<&Package>) -> Result<Option<WantedVersions>, Miss> {
        let parse = |text: &str| {
            let named = package.and_then(|package| package.bundle(text));
            let version = named.map_or(text.to_owned(), |bundle| bundle.version.to_string());
            let miss = |cause| Miss(format!("the version {text:?} names no CSV: {cause}"));
            version.parse().map_err(miss)
        };
        self.version.map(parse).transpose()
    }

    /// The ClusterExtension that asks for this.
    pub fn extension(&self, catalogs: &Catalogs, target: &Target) -> Result<Extension, QueryError> {
        let known = Extension::package_in(catalogs, self.package);
        let mut extension = Extension {
            name: extension_name(self.package),
            package: self.package.to_owned(),
            channels: self.channels.to_vec(),
            versions: self.versions(known.as_deref())?,
            is_self_certified: self.is_self_certified,
            namespace: self.namespace.unwrap_or(self.package).to_owned(),
            watched: only_watched(self.watched)?,
            ..Extension::default()
        };
        let Some(package) = known else {
            return Ok(extension);
        };
        let channel = self.channels.iter().find_map(|name| package.channel(name));
        let channel = channel.unwrap_or(&package.channels[0]);
        extension.installed = self
            .from
            .map(|text| Installed::parse(text, &package, channel));
        if let Some(Installed {
            name,
            version: None,
        }) = &extension.installed
        {
            let message = format!(
                "the installed {name:?} is neither a whole version nor a CSV of {}",
                package.name
            );
            return Err(Miss(message).into());
        }
        if let Some(csv) = extension.first_csv(catalogs)? {
            let csv = &csv.view::<Csv>().value;
            let suggested = csv.default_namespace(self.package);
            extension.namespace = self.namespace.unwrap_or(suggested).to_owned();
            if extension.watched.is_none() && target.has_single_namespace_gate {
                extension.watched = extension.own_namespace_if_needed(csv);
            }
        }
        Ok(extension)
    }
}

/// The one namespace that an operator may be asked to watch under OLM v1, if any.
pub fn only_watched(asked: &[String]) -> Result<Option<String>, Miss> {
    match asked {
        [] | [_] => Ok(asked.first().cloned()),
        _ => Err(Miss(
            "under OLM v1 an operator watches all namespaces or one; give --watch-namespace only once"
                .to_owned(),
        )),
    }
}
