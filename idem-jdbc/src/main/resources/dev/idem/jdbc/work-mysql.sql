-- For MySQL and MariaDB.
-- The journals of unfinished operations, and the outbox. Only an application that has either needs this table.
-- Times are milliseconds since 1970 by the database's clock.
CREATE TABLE IF NOT EXISTS idem_work (
    id         BINARY(16)   NOT NULL PRIMARY KEY,
    kind       CHAR(1)      NOT NULL,
    state      CHAR(1)      NOT NULL,
    queue      BIGINT       NOT NULL,
    due_at     BIGINT       NOT NULL,
    created_at BIGINT       NOT NULL,
    owner      BIGINT       NOT NULL,
    seq        BIGINT       NOT NULL AUTO_INCREMENT,
    revision   INTEGER      DEFAULT 0 NOT NULL,
    failures   INTEGER      DEFAULT 0 NOT NULL,
    crashes    INTEGER      DEFAULT 0 NOT NULL,
    namespace  VARCHAR(255),
    name       VARCHAR(255),
    order_key  BINARY(16),
    order_text VARCHAR(255),
    last_error VARCHAR(255),
    payload    LONGBLOB,
    INDEX idem_work_seq (seq),
    INDEX idem_work_due (queue, due_at),
    INDEX idem_work_order (order_key, state, seq)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
