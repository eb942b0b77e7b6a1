package dev.idem.jdbc;

import dev.idem.IdemException;
import dev.idem.jdbc.internal.connection.Work;
import dev.idem.jdbc.internal.place.SetupFailures;
import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.ClassPathResource;
import org.springframework.jdbc.datasource.init.ScriptException;
import org.springframework.jdbc.datasource.init.ScriptUtils;

/**
 * Checks that one of Idem's tables can be read, and creates it if that is allowed.
 *
 * @param script the resource that creates it
 * @param check reads all its columns
 */
record Schema(Database database, String table, String script, Work<?> check) {

    void require(String place, boolean create) {
        // The check comes first because a user without DDL rights may not even run CREATE TABLE IF NOT EXISTS.
        RuntimeException failure = failureToRead();
        if (failure != null && create && SetupFailures.mayLackTheTable(failure)) {
            try {
                database.run(false, connection -> {
                    ScriptUtils.executeSqlScript(
                            connection, new ClassPathResource(script, Schema.class.getClassLoader()));
                    return true;
                });
                failure = failureToRead();
            } catch (ScriptException | IdemException.StoreUnavailable e) {
                // Another instance may have created the table at the same moment.
                failure = failureToRead() == null ? null : e;
                if (failure == null) {
                    System.getLogger(Schema.class.getName())
                            .log(
                                    Level.WARNING,
                                    () -> "The table " + table + " is there, but " + script
                                            + " has stopped early. Unless another instance was running it too, run it by hand, or an index may be missing. "
                                            + e.getMessage());
                }
            }
        }
        if (failure != null) {
            throw refusal("cannot be read" + (create ? " or created in " : " in ") + place, failure);
        }
    }

    RuntimeException refusal(String problem, RuntimeException failure) {
        return SetupFailures.of(
                "The table " + table + " " + problem,
                failure,
                "Run " + script + " from the idem-jdbc jar, by hand or in a migration, and let"
                        + " this database user select, insert, update and delete.");
    }

    @Nullable
    RuntimeException failureToRead() {
        try {
            database.run(false, check);
            return null;
        } catch (IdemException.StoreUnavailable e) {
            return e;
        }
    }
}
