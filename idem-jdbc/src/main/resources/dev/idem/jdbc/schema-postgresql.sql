-- Times are milliseconds since 1970 by the database's clock.
CREATE TABLE IF NOT EXISTS idem_record (
    id          BYTEA    NOT NULL PRIMARY KEY,
    version     SMALLINT NOT NULL,
    state       CHAR(1)  NOT NULL,
    expires_at  BIGINT   NOT NULL,
    owner       BIGINT,
    content     BYTEA,
    reader      BYTEA,
    lease_until BIGINT,
    token_until BIGINT,
    ttl         BIGINT,
    namespace   VARCHAR(255),
    operation   VARCHAR(255),
    caller      VARCHAR(255),
    record_key  VARCHAR(255),
    result      BYTEA
);
CREATE INDEX IF NOT EXISTS idem_record_expiry ON idem_record (expires_at);
CREATE INDEX IF NOT EXISTS idem_record_open ON idem_record (namespace);
