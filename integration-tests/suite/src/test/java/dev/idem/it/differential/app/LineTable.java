package dev.idem.it.differential.app;

import dev.idem.servers.Database;
import java.util.List;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;

/** Creates the business table, and reads it on a connection of its own, which sees only what is committed. */
public final class LineTable implements AutoCloseable {

    private final SingleConnectionDataSource connection;
    private final JdbcTemplate jdbc;

    public LineTable(String url) {
        Database.execute(
                url,
                """
                CREATE TABLE line (
                    id VARCHAR(200) PRIMARY KEY,
                    order_id VARCHAR(200),
                    kind VARCHAR(20) CHECK (kind <> 'forbidden'),
                    version BIGINT)""",
                "CREATE INDEX line_order ON line (order_id)",
                "INSERT INTO line VALUES ('visit', '', 'first', 0)");
        if (url.startsWith("jdbc:postgresql:")) {
            Database.execute(
                    url,
                    // Nothing crashes here, so the many small commits need not wait for the disk.
                    "ALTER DATABASE " + url.substring(url.lastIndexOf('/') + 1) + " SET synchronous_commit = off",
                    "CREATE TABLE kind (name VARCHAR(20) PRIMARY KEY)",
                    "INSERT INTO kind VALUES ('draft'), ('ordered'), ('audit'), ('first'), ('repeat')",
                    "ALTER TABLE line ADD FOREIGN KEY (kind) REFERENCES kind DEFERRABLE INITIALLY DEFERRED");
        }
        connection = new SingleConnectionDataSource(url, Database.USER, "", true);
        jdbc = new JdbcTemplate(connection);
    }

    /** Returns each row as its id and its kind. */
    public List<String> rowsOf(Order order) {
        return jdbc.query(
                "SELECT id, kind FROM line WHERE order_id = ? ORDER BY id",
                (row, number) -> row.getString("id") + " " + row.getString("kind"),
                order.id());
    }

    @Override
    public void close() {
        connection.destroy();
    }
}
