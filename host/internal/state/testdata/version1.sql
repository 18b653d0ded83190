-- A store in format 1. Every later version must open it whole, so this file
-- never changes. It is SQLite's dialect; the test respells its blobs for PostgreSQL.
CREATE TABLE belay_migrations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    version_id INTEGER NOT NULL,
    is_applied BOOLEAN NOT NULL,
    tstamp TIMESTAMP DEFAULT CURRENT_TIMESTAMP
);
INSERT INTO belay_migrations (version_id, is_applied) VALUES (0, TRUE), (1, TRUE);

CREATE TABLE belay_entries (
    bucket  BYTEA  NOT NULL,
    slot    BYTEA  NOT NULL,
    key     BYTEA  NOT NULL,
    value   BYTEA  NOT NULL,
    expires BIGINT NOT NULL,
    PRIMARY KEY (bucket, slot)
);
CREATE INDEX belay_entries_expires ON belay_entries (expires);

-- a value
INSERT INTO belay_entries VALUES (X'5b22706c7567696e222022737570706f72742220226472696674225d', X'63726d2f6c6f6f6b7570', X'63726d2f6c6f6f6b7570', X'5b2274657874225d', 9223372036854775807);
-- a counter that expires in the year 3000
INSERT INTO belay_entries VALUES (X'5b22706c7567696e222022737570706f72742220226472696674225d', X'63616c6c73', X'63616c6c73', X'3431', 32503680000000);
-- an expired value
INSERT INTO belay_entries VALUES (X'5b22706c7567696e222022737570706f72742220226472696674225d', X'676f6e65', X'676f6e65', X'78', 1);
-- a key that is no text, with an empty value
INSERT INTO belay_entries VALUES (X'5b22706c7567696e222022737570706f72742220226472696674225d', X'00ff', X'00ff', X'', 9223372036854775807);
-- a key of 257 letters
INSERT INTO belay_entries VALUES (X'5b22706c7567696e222022737570706f72742220226472696674225d', X'6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6ba5de0e3c93b4322bf1d2e6cc13119219d665142374de7f2b06bae237759c73e2', X'6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b6b', X'6c6f6e67', 9223372036854775807);
-- a secret
INSERT INTO belay_entries VALUES (X'73656372657473', X'7365616c', X'7365616c', X'3031323334353637383961626364656630313233343536373839616263646566', 9223372036854775807);
