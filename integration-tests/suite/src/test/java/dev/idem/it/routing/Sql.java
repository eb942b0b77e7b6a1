package dev.idem.it.routing;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.servers.Database;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Looks into a database from outside the application. */
final class Sql {

    static final String CREATE_EFFECTS = "CREATE TABLE effect (stub_id VARCHAR(64), id VARCHAR(64))";

    private Sql() {}

    static JdbcTemplate at(String url) {
        return new JdbcTemplate(new DriverManagerDataSource(url, Database.USER, ""));
    }

    static int count(String url, String tableAndCondition, Object... values) {
        return at(url).queryForObject("SELECT COUNT(*) FROM " + tableAndCondition, Integer.class, values);
    }

    static HikariDataSource pool(String url) {
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(url);
        pool.setUsername(Database.USER);
        pool.setMinimumIdle(0);
        return pool;
    }
}
