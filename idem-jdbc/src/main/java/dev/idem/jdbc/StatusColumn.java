package dev.idem.jdbc;

import javax.sql.DataSource;

/** Where a status is kept. The names are as the application wrote them, with any schema and quotes. */
record StatusColumn(DataSource dataSource, String table, String idColumn, String name) {}
