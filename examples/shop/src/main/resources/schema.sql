CREATE TABLE IF NOT EXISTS stock (sku VARCHAR(32) PRIMARY KEY, units INT NOT NULL);
CREATE TABLE IF NOT EXISTS orders (
    id       BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_no VARCHAR(64)  NOT NULL UNIQUE,
    customer VARCHAR(255) NOT NULL,
    sku      VARCHAR(32)  NOT NULL,
    quantity INT          NOT NULL,
    status   VARCHAR(16)  NOT NULL
);
CREATE INDEX IF NOT EXISTS orders_customer ON orders (customer);
CREATE TABLE IF NOT EXISTS account (owner VARCHAR(255) PRIMARY KEY, balance BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS coupon (
    customer VARCHAR(255),
    campaign VARCHAR(64),
    code     VARCHAR(36) NOT NULL,
    PRIMARY KEY (customer, campaign)
);
CREATE TABLE IF NOT EXISTS restock (id VARCHAR(64) PRIMARY KEY);
CREATE TABLE IF NOT EXISTS audit_entry (
    id       BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer VARCHAR(255) NOT NULL,
    action   VARCHAR(32)  NOT NULL
);
CREATE TABLE IF NOT EXISTS booking (order_no VARCHAR(64) NOT NULL, reported_by VARCHAR(16) NOT NULL);
CREATE TABLE IF NOT EXISTS declined_payment (order_no VARCHAR(64) NOT NULL);
CREATE INDEX IF NOT EXISTS declined_payment_order ON declined_payment (order_no);
CREATE TABLE IF NOT EXISTS mailbox (
    id       BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer VARCHAR(255) NOT NULL,
    order_no VARCHAR(64)  NOT NULL,
    amount   BIGINT       NOT NULL
);
-- Only the profile "redis" needs this.
CREATE TABLE IF NOT EXISTS finished_step (step_key VARCHAR(36) PRIMARY KEY);
-- The card gateway's own books. In life they are another company's.
CREATE TABLE IF NOT EXISTS card_charge (request_key VARCHAR(36) PRIMARY KEY, id VARCHAR(36) NOT NULL, amount BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS card_request (
    request_key VARCHAR(36) PRIMARY KEY,
    order_no    VARCHAR(64) NOT NULL,
    card        VARCHAR(32) NOT NULL,
    amount      BIGINT      NOT NULL
);

INSERT INTO stock SELECT 'book', 1000000 WHERE NOT EXISTS (SELECT 1 FROM stock);
INSERT INTO account SELECT * FROM (VALUES ('alice', 1000), ('bob', 1000)) WHERE NOT EXISTS (SELECT 1 FROM account);
