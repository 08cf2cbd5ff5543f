//! The JSON that an index stores in its columns and blobs.
//!
//! These types are the format on disk, and the model is converted to and from them. The model can
//! therefore change freely, but a released field here cannot: a new field needs a default, and any
//! other change needs a migration.

mod finding;
mod package;

pub use self::{
    finding::{FindingRecord, RequirementRecord, SummaryRecord, TotalsRecord},
    package::{Content, CustomRecord, IconRecord, OverviewRecord, Record, RelatedImageRecord},
};

/// Makes a record of each item.
pub fn records<'a, T: 'a, R: From<&'a T>>(items: impl IntoIterator<Item = &'a T>) -> Vec<R> {
    items.into_iter().map(R::from).collect()
}

/// Turns each record back into the model's type.
pub fn models<R, T: From<R>>(records: Vec<R>) -> Vec<T> {
    records.into_iter().map(T::from).collect()
}
