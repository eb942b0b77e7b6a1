CREATE TABLE orders (order_no VARCHAR(40) NOT NULL, amount BIGINT NOT NULL CHECK (amount > 0));
CREATE TABLE declines (charge_key CHAR(36) PRIMARY KEY, order_no VARCHAR(40) NOT NULL);
