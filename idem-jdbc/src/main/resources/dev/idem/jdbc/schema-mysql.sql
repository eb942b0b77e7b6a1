-- For MySQL and MariaDB. Times are milliseconds since 1970 by the database's clock.
CREATE TABLE IF NOT EXISTS idem_record (
    id          BINARY(16) NOT NULL PRIMARY KEY,
    version     SMALLINT   NOT NULL,
    state       CHAR(1)    NOT NULL,
    expires_at  BIGINT     NOT NULL,
    owner       BIGINT,
    content     BINARY(16),
    reader      BINARY(16),
    lease_until BIGINT,
    token_until BIGINT,
    ttl         BIGINT,
    namespace   VARCHAR(255),
    operation   VARCHAR(255),
    caller      VARCHAR(255),
    record_key  VARCHAR(255),
    result      LONGBLOB,
    INDEX idem_record_expiry (expires_at),
    INDEX idem_record_open (namespace(100), expires_at)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4;
