package dev.idem.jdbc;

import dev.idem.IdemException;
import dev.idem.jdbc.internal.RecordSql;
import dev.idem.jdbc.internal.SqlStatement;
import dev.idem.jdbc.internal.place.SetupFailures;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ScriptException;
import org.springframework.jdbc.datasource.init.ScriptUtils;

/** Checks that the table {@code idem_record} can be read, and creates it if that is allowed. */
final class Schema {

    private Schema() {}

    static void requireTable(Database database, String place, boolean create) {
        String script = database.dialect.schemaResource;
        // The check comes first because a user without DDL rights may not even run CREATE TABLE IF NOT EXISTS.
        RuntimeException failure = failureToRead(database);
        if (failure != null && create && SetupFailures.mayLackTheTable(failure)) {
            try {
                database.run(false, connection -> {
                    ScriptUtils.executeSqlScript(
                            connection, new ClassPathResource(script, Schema.class.getClassLoader()));
                    return true;
                });
                failure = failureToRead(database);
            } catch (ScriptException | IdemException.StoreUnavailable e) {
                // Another instance may have created the table at the same moment.
                failure = failureToRead(database) == null ? null : e;
            }
        }
        if (failure != null) {
            throw SetupFailures.of(
                    "The table idem_record cannot be read" + (create ? " or created in " : " in ") + place,
                    failure,
                    "Run " + script + " from the idem-jdbc jar, by hand or in a migration, and let"
                            + " this database user select, insert, update and delete.");
        }
    }

    private static @Nullable RuntimeException failureToRead(Database database) {
        SqlStatement check = database.dialect.statement(RecordSql.CHECK_TABLE);
        try {
            database.run(false, connection -> check.query(connection, (row, n) -> n));
            return null;
        } catch (IdemException.StoreUnavailable e) {
            return e;
        }
    }
}
