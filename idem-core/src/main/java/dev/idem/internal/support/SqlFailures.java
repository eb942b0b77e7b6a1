package dev.idem.internal.support;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** Reads what the database says in the causes of an exception. */
public final class SqlFailures {

    private SqlFailures() {}

    /** With these SQL states the database itself says that it refused a commit. 40003 is left out: it means "unknown". */
    public static boolean refusesCommit(@Nullable Throwable thrown) {
        return Causes.of(thrown, SQLException.class)
                .map(e -> String.valueOf(e.getSQLState()))
                .anyMatch(state -> state.startsWith("23") || (state.startsWith("40") && !state.equals("40003")));
    }

    /** 23505 is the standard's state. MySQL and MariaDB say 23000 for every constraint, and 1062 for this one. */
    public static boolean violatesUniqueIndex(Throwable thrown) {
        return Causes.of(thrown, SQLException.class)
                .anyMatch(e -> "23505".equals(e.getSQLState())
                        || ("23000".equals(e.getSQLState()) && e.getErrorCode() == 1062));
    }
}
