CREATE TABLE invoice (order_no VARCHAR(64), cents INT);
