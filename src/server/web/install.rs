//! The YAML that `olmcat subscribe` prints, with what to know before applying it.

use serde_json::Value;

use super::{
    advice::Subject,
    pages::PageError,
    question::{CommandLine, Place, stated},
};
use crate::{
    catalog::{Catalogs, Miss},
    check::image_fault,
    convert::{
        extension::Setup,
        outlook::Outlook,
        subscription::{CatalogLocation, Installation, Pulling, deprecations},
    },
    document::to_yaml,
    finding::{Finding, Folded, fold},
    install::Placement,
    json::Decoded,
    kube::{Csv, Target},
    load::OpenCatalog,
    plan::Wish,
    wording,
};

/// It stands in until the user names the image that they have pushed.
const EXAMPLE_IMAGE: &str = "registry.example.com/catalog:latest";

pub struct Install {
    /// The bundle that it installs.
    pub goal: String,
    pub yaml: String,
    /// Each is a clause.
    pub cautions: Vec<String>,
    pub command: String,
}

impl Install {
    /// `planned` is where the plan has the operator.
    pub fn new(
        catalog: &OpenCatalog,
        subject: &Subject,
        planned: Option<&Place>,
    ) -> Result<Self, PageError> {
        let Subject {
            package, question, ..
        } = *subject;
        let Some(csv) = package.csv_of(subject.bundle) else {
            let cause = "the catalog does not say which install modes it supports; `olmcat subscribe` reads them from the bundle's image";
            return Err(Miss(cause.to_owned()).into());
        };
        let csv = csv.view::<Csv>();
        let place = match planned.filter(|_| question.installed().is_some()) {
            Some(place) => place.clone(),
            None => question.place(&package.name, Some(&csv.value))?,
        };
        let mut install = match question.is_v1() {
            false => Self::under_v0(subject, csv, &place)?,
            true => Self::under_v1(catalog, subject, &place)?,
        };
        if place.is_example {
            install.cautions.push(format!(
                "it can watch neither all namespaces nor its own, so this has it watch {}; name yours under “More options”",
                wording::list(&place.watched)
            ));
        }
        Ok(install)
    }

    fn under_v0(subject: &Subject, csv: &Decoded<Csv>, place: &Place) -> Result<Self, Miss> {
        let wish = subject.wish(place);
        let placement = Placement::new(csv, &place.namespace, &place.watched);
        let installation = Installation {
            catalog: CatalogLocation::Address(subject.address),
            pulling: Pulling::default(),
            package: wish.package,
            channel: &subject.channel.name,
            pinned: wish.version,
            placement: placement.map_err(|error| Miss(error.to_string()))?,
        };
        let objects = installation.objects_to_print();
        let mut cautions = deprecations(subject.package, subject.channel, Some(subject.bundle));
        cautions.extend(installation.cautions());
        let command = CommandLine::new("subscribe", &wish, &Target::default());
        Ok(Self {
            goal: subject.bundle.name.clone(),
            yaml: documents(&objects.map_err(|error| Miss(error.to_string()))?),
            cautions,
            command: command.with("--address", Some(subject.address)).0,
        })
    }

    fn under_v1(
        catalog: &OpenCatalog,
        subject: &Subject,
        place: &Place,
    ) -> Result<Self, PageError> {
        let wish = Wish {
            from: subject.question.installed(),
            ..subject.wish(place)
        };
        let described = subject.question.target()?;
        let target = Outlook::target(described.openshift, true);
        let outlook = match Outlook::new(&wish, &Catalogs::only(catalog), &target, None)? {
            Ok(outlook) => outlook,
            Err(obstacles) => return Err(Miss(clauses(&obstacles).join("; ")).into()),
        };
        let image = stated(&subject.question.image).unwrap_or(EXAMPLE_IMAGE);
        let image = image.strip_prefix("docker://").unwrap_or(image);
        if let Some(fault) = image_fault(image) {
            return Err(Miss(format!("{image:?} is no image: {fault}")).into());
        }
        let setup = Setup {
            image,
            poll_minutes: None,
            extension: &outlook.extension,
            rights: &outlook.rights,
        };
        let command = CommandLine::new("subscribe", &wish, &target);
        Ok(Self {
            yaml: documents(&setup.objects()),
            command: command.with("--image", Some(setup.image)).0,
            cautions: [outlook.cautions, clauses(&outlook.warnings)].concat(),
            goal: outlook.goal,
        })
    }
}

fn documents(objects: &[Value]) -> String {
    Vec::from_iter(objects.iter().map(to_yaml)).join("---\n")
}

fn clauses(findings: &[Finding]) -> Vec<String> {
    let clause = |folded: Folded| match folded.repeats() {
        Some(repeats) => format!("{} ({repeats})", folded.finding.message),
        None => folded.finding.message.clone(),
    };
    fold(findings).into_iter().map(clause).collect()
}
