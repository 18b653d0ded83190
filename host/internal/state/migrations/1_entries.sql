-- SQLite and PostgreSQL both run this text. A released migration never changes.

-- +goose Up
CREATE TABLE belay_entries (
    bucket  BYTEA  NOT NULL,
    slot    BYTEA  NOT NULL, -- the key, shortened to fit an index
    key     BYTEA  NOT NULL,
    value   BYTEA  NOT NULL,
    expires BIGINT NOT NULL, -- Unix milliseconds
    PRIMARY KEY (bucket, slot)
);
CREATE INDEX belay_entries_expires ON belay_entries (expires);
