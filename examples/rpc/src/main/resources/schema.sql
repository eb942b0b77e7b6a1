create table redemptions (coupon varchar(64));
create table reservations (sku varchar(64), quantity int);
