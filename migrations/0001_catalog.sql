-- One row, about the whole catalog.
CREATE TABLE catalog (
    digest   TEXT NOT NULL,
    totals   TEXT NOT NULL, -- JSON
    findings TEXT NOT NULL  -- JSON: those that no single package yields
);

CREATE TABLE packages (
    id              INTEGER PRIMARY KEY,
    name            TEXT NOT NULL UNIQUE,
    default_channel TEXT NOT NULL,
    digest          BLOB NOT NULL, -- of what it serves
    stamp           BLOB,          -- of its files' sizes and times
    fingerprint     BLOB,          -- of its files' bytes
    totals          TEXT NOT NULL, -- JSON
    -- Numbers of its blobs, each of which holds JSON.
    record          INTEGER NOT NULL,
    findings        INTEGER NOT NULL,
    custom          INTEGER,
    icon            INTEGER,
    answer          BLOB,          -- api.Package; NULL if it is not served
    overview        TEXT,          -- JSON; NULL if it is not served
    description     TEXT NOT NULL
);

-- Each distinct text of a package, as one zstd frame.
CREATE TABLE blobs (
    package INTEGER NOT NULL,
    number  INTEGER NOT NULL,
    base    INTEGER, -- the blob that is the frame's prefix; it has no base itself
    data    BLOB NOT NULL,
    UNIQUE (package, number)
);

CREATE TABLE bundles (
    id             INTEGER PRIMARY KEY,
    package        INTEGER NOT NULL,
    name           TEXT NOT NULL,
    version        TEXT NOT NULL,
    inline_size    INTEGER,       -- bytes of manifests in ListBundles; NULL if OLM pulls an image
    summary        BLOB NOT NULL, -- api.Bundle, less its channel, edges and manifests
    csv            INTEGER,       -- blob numbers from here on
    csv_metadata   INTEGER,
    objects        TEXT NOT NULL, -- a JSON list
    related_images TEXT           -- JSON, for a CSV that is made from csv_metadata
);
CREATE INDEX bundles_by_package ON bundles (package);

CREATE TABLE channels (
    package INTEGER NOT NULL,
    name    TEXT NOT NULL,
    head    INTEGER NOT NULL, -- an entry's number
    PRIMARY KEY (package, name)
) WITHOUT ROWID;

CREATE TABLE entries (
    package    INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    channel    TEXT NOT NULL,
    name       TEXT NOT NULL,
    bundle     INTEGER NOT NULL,
    depth      INTEGER,       -- steps from the head; NULL off its replaces chain
    replaces   TEXT NOT NULL,
    skips      TEXT NOT NULL, -- a JSON list
    skip_range TEXT NOT NULL,
    PRIMARY KEY (package, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX entries_by_name ON entries (package, channel, name);
CREATE INDEX entries_by_bundle ON entries (bundle);

-- Who replaces or skips a name.
CREATE TABLE edges (
    older   TEXT NOT NULL,
    package INTEGER NOT NULL,
    entry   INTEGER NOT NULL,
    PRIMARY KEY (older, package, entry)
) WITHOUT ROWID;

CREATE TABLE apis (
    id        INTEGER PRIMARY KEY,
    api_group TEXT NOT NULL,
    version   TEXT NOT NULL,
    kind      TEXT NOT NULL,
    package   INTEGER NOT NULL,
    UNIQUE (api_group, version, kind, package)
);

CREATE TABLE providers (
    api    INTEGER NOT NULL,
    bundle INTEGER NOT NULL,
    PRIMARY KEY (api, bundle)
) WITHOUT ROWID;

-- What a package requires, and the finding to report if the catalog lacks it.
CREATE TABLE needs (
    package     INTEGER NOT NULL,
    requirement TEXT NOT NULL, -- JSON
    finding     TEXT NOT NULL  -- JSON
);
