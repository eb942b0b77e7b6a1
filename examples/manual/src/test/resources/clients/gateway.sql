CREATE TABLE payout (merchant VARCHAR(64), cents INT);
