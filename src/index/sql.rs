//! The SQL behind the registry API's answers.
//!
//! Each query runs on an SQL index. `CROSS JOIN` fixes the order in which SQLite joins the tables,
//! and a `+` before a column keeps it from choosing an index on that column.

/// Gives the encoded `api.Package` of the package `?`.
pub const PACKAGE: &str = "SELECT answer FROM packages WHERE name = ? AND answer NOT NULL";

// The next four each find one entry, and give its package's id and its number.

pub const NAMED_ENTRY: &str = "
    SELECT p.id, e.number
    FROM packages p CROSS JOIN entries e INDEXED BY entries_by_name ON e.package = p.id
    WHERE p.name = ? AND e.channel = ? AND e.name = ?";

pub const HEAD: &str = "
    SELECT p.id, c.head
    FROM packages p JOIN channels c ON c.package = p.id
    WHERE p.name = ? AND c.name = ?";

/// Of several successors, it takes the one nearest the head.
pub const SUCCESSOR: &str = "
    SELECT p.id, e.number
    FROM packages p
    CROSS JOIN edges g ON g.package = p.id
    CROSS JOIN entries e ON e.package = p.id AND e.number = g.entry
    WHERE p.name = ? AND +e.channel = ? AND g.older = ?
    ORDER BY e.depth NULLS LAST, e.bundle DESC LIMIT 1";

pub const DEFAULT_PROVIDER: &str = "
    SELECT p.id, c.head
    FROM apis a
    CROSS JOIN packages p ON p.id = a.package
    CROSS JOIN channels c ON c.package = p.id AND c.name = p.default_channel
    CROSS JOIN entries e ON e.package = p.id AND e.number = c.head
    CROSS JOIN providers v ON v.api = a.id AND v.bundle = e.bundle
    WHERE a.api_group = ? AND a.version = ? AND a.kind = ?
    ORDER BY p.name LIMIT 1";

// The next three give channel entries: the package, the channel, the name, what it replaces, and
// a JSON list of the skips that opm answers with an entry of their own.

pub const SUCCESSORS: &str = "
    SELECT p.name, e.channel, e.name, e.replaces, '[]'
    FROM edges g
    CROSS JOIN packages p ON p.id = g.package
    CROSS JOIN entries e ON e.package = p.id AND e.number = g.entry
    WHERE g.older = ?
    ORDER BY p.name, e.number";

pub const PROVIDERS: &str = "
    SELECT p.name, e.channel, e.name, e.replaces, e.skips
    FROM apis a
    CROSS JOIN packages p ON p.id = a.package
    CROSS JOIN providers v ON v.api = a.id
    CROSS JOIN entries e INDEXED BY entries_by_bundle ON e.bundle = v.bundle
    WHERE a.api_group = ? AND a.version = ? AND a.kind = ?
    ORDER BY p.name, e.number";

/// It gives heads only, and only those of their skips that are in the same channel.
pub const LATEST_PROVIDERS: &str = "
    SELECT p.name, e.channel, e.name, e.replaces, (
        SELECT json_group_array(s.value) FROM json_each(e.skips) s
        WHERE EXISTS (
            SELECT 1 FROM entries m
            WHERE m.package = p.id AND m.channel = e.channel AND m.name = s.value))
    FROM apis a
    CROSS JOIN packages p ON p.id = a.package
    CROSS JOIN providers v ON v.api = a.id
    CROSS JOIN entries e INDEXED BY entries_by_bundle ON e.bundle = v.bundle
    WHERE a.api_group = ? AND a.version = ? AND a.kind = ? AND e.depth = 0
    ORDER BY p.name, e.number";

/// It takes a package's id and an entry's number.
pub const BUNDLE_OF_ENTRY: &str = "
    SELECT b.summary, e.channel, e.skip_range, b.id
    FROM entries e JOIN bundles b ON b.id = e.bundle
    WHERE e.package = ? AND e.number = ?";

/// Gives the numbers of a bundle's manifests, and all that a CSV is made of where there is none.
pub const MANIFESTS: &str = "
    SELECT p.id, b.objects, b.csv, b.csv_metadata, p.icon, b.name, b.version, b.related_images,
           p.description, b.inline_size
    FROM bundles b JOIN packages p ON p.id = b.package
    WHERE b.id = ?";

/// Gives every entry from the entry `?2` of the package `?1` on.
pub const LIST_BUNDLES: &str = "
    SELECT p.name, e.number, e.channel, e.skip_range, e.replaces, e.skips, b.id, b.inline_size,
           b.summary
    FROM packages p
    CROSS JOIN entries e ON e.package = p.id AND e.number >= iif(p.name = ?1, ?2, 0)
    CROSS JOIN bundles b ON b.id = e.bundle
    WHERE p.name >= ?1
    ORDER BY p.name, e.number";
