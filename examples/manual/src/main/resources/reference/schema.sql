-- No table has a unique index, so that only Idem keeps a repeat from adding a row.
CREATE TABLE orders (id VARCHAR(36), cart_id VARCHAR(36), customer VARCHAR(36), amount BIGINT);
CREATE TABLE refunds (refund_no VARCHAR(36), amount BIGINT);
CREATE TABLE reviews (customer VARCHAR(36), review VARCHAR(200));
CREATE TABLE vouchers (code VARCHAR(36), customer VARCHAR(36), discount BIGINT);
CREATE TABLE payments (payment_no VARCHAR(36), amount BIGINT);
CREATE TABLE stock (sku VARCHAR(36), units INT);
CREATE TABLE reservations (order_no VARCHAR(36), sku VARCHAR(36));
CREATE TABLE payouts (merchant VARCHAR(36), paid_for DATE);
CREATE TABLE statements (merchant VARCHAR(36), sent_for DATE);
