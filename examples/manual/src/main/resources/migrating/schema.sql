CREATE TABLE orders (sku VARCHAR(64), quantity INT);
CREATE TABLE review (sku VARCHAR(64), text VARCHAR(1000));
CREATE TABLE stock (sku VARCHAR(64) PRIMARY KEY, quantity INT);
CREATE TABLE stock_report (written_at TIMESTAMP, quantity INT);
