CREATE TABLE IF NOT EXISTS goods (id VARCHAR(64) PRIMARY KEY, stock INT NOT NULL);
CREATE TABLE IF NOT EXISTS mall_order (
    id       BIGINT PRIMARY KEY,
    user_id  VARCHAR(64) NOT NULL,
    goods_id VARCHAR(64) NOT NULL,
    quantity INT         NOT NULL
);
