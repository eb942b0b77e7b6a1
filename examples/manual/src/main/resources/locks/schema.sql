CREATE TABLE gift_card (card_no VARCHAR(36) PRIMARY KEY, balance BIGINT NOT NULL);
CREATE TABLE price_list (prices VARCHAR(1000) NOT NULL, fencing_number BIGINT NOT NULL);
CREATE TABLE orders (id BIGINT PRIMARY KEY, status VARCHAR(16) NOT NULL);
CREATE TABLE cancellation (order_id BIGINT NOT NULL);
INSERT INTO price_list VALUES ('', 0);
