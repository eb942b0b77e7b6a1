create table effects (id varchar(64));
