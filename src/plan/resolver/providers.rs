//! Finds the offers that meet a requirement, and remembers them from one question to the next.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
    sync::Arc,
};

use super::{
    Candidate, Error, Offer,
    effort::Effort,
    predicate::{Clue, Predicate},
};
use crate::{
    admission::RuleError,
    catalog::{Catalog, Catalogs, QueryError, Requirement},
};

/// A valid requirement, and what meets it.
pub struct Providers {
    pub predicate: Predicate,
    /// They come by catalog. In each, OLM prefers default channels to the others, then goes by the
    /// names of package and channel, and in a channel from the head down.
    pub offers: Vec<Offer>,
}

/// The providers of a requirement, or why OLM cannot read it.
pub type Lookup = Result<Rc<Providers>, String>;

/// The offers of one package in one catalog, channel by channel and from each head down.
#[derive(Default)]
pub struct Shelf {
    /// OLM can choose these unasked.
    pub targets: Vec<Offer>,
    /// These are skipped, or off the replaces chain.
    pub others: Vec<Offer>,
}

pub struct Finder<'a> {
    pub catalogs: &'a Catalogs<'a>,
    /// They are by the place of the catalog and the name of the package.
    shelves: HashMap<(usize, String), Rc<Shelf>>,
    lookups: HashMap<Requirement, Lookup>,
}

impl<'a> Finder<'a> {
    pub fn new(catalogs: &'a Catalogs<'a>) -> Self {
        Self {
            catalogs,
            shelves: HashMap::new(),
            lookups: HashMap::new(),
        }
    }

    pub fn providers(&mut self, wanted: &Requirement, effort: &Effort) -> Result<Lookup, Error> {
        if let Some(known) = self.lookups.get(wanted) {
            return Ok(known.clone());
        }
        let lookup = match Predicate::compile(wanted) {
            Ok(predicate) => {
                let offers = self.search(&predicate, effort)?;
                Ok(Rc::new(Providers { predicate, offers }))
            }
            Err(RuleError::Invalid(cause)) => Err(cause),
            Err(RuleError::TooLarge) => return Err(Error::TooHard),
        };
        self.lookups.insert(wanted.clone(), lookup.clone());
        Ok(lookup)
    }

    fn search(&mut self, predicate: &Predicate, effort: &Effort) -> Result<Vec<Offer>, Error> {
        let mut found = Vec::new();
        for (place, member) in self.catalogs.members().iter().enumerate() {
            for name in packages_to_search(member.catalog, predicate)? {
                // A bundle is often in several channels, and one verdict serves them all.
                let mut verdicts = HashMap::new();
                for offer in &self.shelf(place, &name)?.targets {
                    let passes =
                        || predicate.is_passed_by(&Candidate::Offered(offer.clone()), effort);
                    if *verdicts.entry(&offer.bundle().name).or_insert_with(passes) {
                        found.push(offer.clone());
                    }
                }
                effort.spend(0)?;
            }
        }
        // The sort is stable, and packages and channels are already in the order of their names.
        found.sort_by_key(|offer| (offer.catalog, !offer.is_in_default_channel()));
        Ok(found)
    }

    pub fn shelf(&mut self, catalog: usize, name: &str) -> Result<Rc<Shelf>, QueryError> {
        let key = (catalog, name.to_owned());
        if let Some(known) = self.shelves.get(&key) {
            return Ok(known.clone());
        }
        let package = self.catalogs.members()[catalog].catalog.outline(name)?;
        let package: Arc<_> = package.unwrap_or_default();
        let mut shelf = Shelf::default();
        for channel in &package.channels {
            let mut all = Offer::all_in(catalog, &package, channel).into_iter();
            shelf
                .targets
                .extend(all.by_ref().take(channel.graph().targets().len()));
            shelf.others.extend(all);
        }
        Ok(self.shelves.entry(key).or_insert(shelf.into()).clone())
    }

    /// What all the catalogs offer of a package that has been looked for.
    pub fn known_offers(&self, name: &str) -> impl Iterator<Item = &Offer> {
        let places = 0..self.catalogs.members().len();
        let known = places.filter_map(move |place| self.shelves.get(&(place, name.to_owned())));
        known.flat_map(|shelf| &shelf.targets)
    }
}

fn packages_to_search(
    catalog: &dyn Catalog,
    predicate: &Predicate,
) -> Result<BTreeSet<String>, QueryError> {
    let Some(clues) = predicate.clues() else {
        return Ok(catalog.package_names()?.into_iter().collect());
    };
    let mut names = BTreeSet::new();
    for clue in clues {
        match clue {
            Clue::Api(api) => names.extend(catalog.packages_providing(api)?),
            Clue::Package(name) => names.extend([name.to_owned()]),
        }
    }
    Ok(names)
}
