package dev.idem.jdbc;

import dev.idem.IdemException;
import dev.idem.SetupException;
import java.sql.Statement;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ScriptException;
import org.springframework.jdbc.datasource.init.ScriptUtils;

/** Finds the table at start-up, or makes it. */
final class Schema {

    static final String COLUMNS = "id, version, state, expires_at, owner, content, reader, lease_until, token_until,"
            + " ttl, namespace, operation, caller, record_key, result";

    private static final String PROBE = "SELECT " + COLUMNS + " FROM idem_record WHERE 1 = 0";

    private Schema() {}

    static void require(Connections connections, Dialect dialect, boolean create) {
        // Looking first spares a user without DDL rights, who may not even say IF NOT EXISTS.
        RuntimeException missing = probe(connections);
        if (missing != null && create) {
            try {
                connections.run(false, connection -> {
                    ScriptUtils.executeSqlScript(
                            connection, new ClassPathResource(dialect.schemaResource(), Schema.class.getClassLoader()));
                    return true;
                });
                missing = probe(connections);
            } catch (ScriptException | IdemException.StoreUnavailable e) {
                // Another instance may have won the race to make it.
                missing = probe(connections) == null ? null : e;
            }
        }
        if (missing != null) {
            throw new SetupException(
                    "The table idem_record cannot be read" + (create ? " or created: " : ": ")
                            + NestedExceptionUtils.getMostSpecificCause(missing).getMessage(),
                    "Run " + dialect.schemaResource() + " from the idem-jdbc jar, by hand or in a migration, and let"
                            + " this database user select, insert, update and delete.",
                    missing);
        }
    }

    private static @Nullable RuntimeException probe(Connections connections) {
        try {
            connections.run(false, connection -> {
                try (Statement statement = connection.createStatement()) {
                    return statement.execute(PROBE);
                }
            });
            return null;
        } catch (IdemException.StoreUnavailable e) {
            return e;
        }
    }
}
