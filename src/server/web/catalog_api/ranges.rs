//! Answers Range requests. The catalog is stored nowhere as one file, so it is measured once, and
//! then only the packages that a range touches are written.

use std::io::Write;

use http_range::HttpRange;

use super::write_package;
use crate::{
    index::{self, Index},
    load::BlobFilter,
};

/// Each range costs up to a package more than it asks for. A request for more gets the whole catalog.
const MOST_RANGES: usize = 32;
/// No line of a catalog starts with this, since each is a JSON object.
pub const BOUNDARY: &str = "olmcat-range";

/// Where each package lies in the whole catalog.
pub struct Layout {
    /// Each name, with the offset of its first byte.
    packages: Vec<(String, u64)>,
    pub length: u64,
    /// That of the index.
    pub digest: String,
}

/// What a Range header comes to.
pub enum Asked {
    Whole,
    Parts(Vec<HttpRange>),
    Unsatisfiable,
}

impl Layout {
    pub fn of(index: &Index) -> Result<Self, index::Error> {
        let (mut packages, mut length) = (Vec::new(), 0);
        for name in index.names()? {
            let start = length;
            write_package(index, &name, &BlobFilter::default(), &mut |line| {
                length += line.len() as u64;
                Ok(())
            })?;
            packages.push((name, start));
        }
        Ok(Self {
            packages,
            length,
            digest: index.digest.clone(),
        })
    }

    pub fn read(&self, header: &str) -> Asked {
        let Ok(ranges) = HttpRange::parse(header, self.length) else {
            return Asked::Unsatisfiable;
        };
        let total = || ranges.iter().map(|range| range.length).sum::<u64>();
        if ranges.is_empty() || ranges.len() > MOST_RANGES || total() > self.length {
            Asked::Whole
        } else if ranges.iter().any(|range| range.length == 0) {
            Asked::Unsatisfiable
        } else {
            Asked::Parts(ranges)
        }
    }

    /// The value of `Content-Range`.
    pub fn describe(&self, range: &HttpRange) -> String {
        let last = range.start + range.length - 1;
        format!("bytes {}-{last}/{}", range.start, self.length)
    }

    /// Several ranges are written as `multipart/byteranges`.
    pub fn write(
        &self,
        index: &Index,
        ranges: &[HttpRange],
        out: &mut dyn Write,
    ) -> Result<(), index::Error> {
        if let [only] = ranges {
            return self.write_range(index, only, out);
        }
        for range in ranges {
            let (kind, place) = (super::JSON_LINES, self.describe(range));
            write!(
                out,
                "--{BOUNDARY}\r\nContent-Range: {place}\r\nContent-Type: {kind}\r\n\r\n"
            )?;
            self.write_range(index, range, out)?;
            out.write_all(b"\r\n")?;
        }
        Ok(write!(out, "--{BOUNDARY}--\r\n")?)
    }

    fn write_range(
        &self,
        index: &Index,
        range: &HttpRange,
        out: &mut dyn Write,
    ) -> Result<(), index::Error> {
        let end = range.start + range.length;
        let later = self
            .packages
            .partition_point(|(_, start)| *start <= range.start);
        let touched = self.packages.iter().skip(later.saturating_sub(1));
        for (name, start) in touched.take_while(|(_, start)| *start < end) {
            let mut offset = *start;
            write_package(index, name, &BlobFilter::default(), &mut |line| {
                let length = line.len() as u64;
                let within = |place: u64| place.saturating_sub(offset).min(length) as usize;
                let part = &line[within(range.start)..within(end)];
                offset += length;
                out.write_all(part)
            })?;
        }
        Ok(())
    }
}
