package dev.idem.jdbc.internal.place;

import static dev.idem.SetupException.Kind.DATABASE_SETUP;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.internal.support.Causes;
import dev.idem.store.StoreTrial;
import java.io.IOException;
import java.sql.SQLException;
import java.sql.SQLRecoverableException;
import java.sql.SQLTransientConnectionException;
import java.util.List;
import org.springframework.core.NestedExceptionUtils;

/** Tells a database that is down from one that is set up wrongly, and names the fix for the latter. */
public final class SetupFailures {

    private SetupFailures() {}

    /**
     * Returns {@link IdemException.StoreUnavailable} if the database is only down, and otherwise a {@link SetupException}.
     *
     * @param usualFix the fix, unless the error's code tells a better one
     */
    public static RuntimeException of(String problem, Exception failure, String usualFix) {
        if (isDown(failure)) {
            return unavailable(failure);
        }
        String cause = NestedExceptionUtils.getMostSpecificCause(failure).getMessage();
        return new SetupException(DATABASE_SETUP, problem + ": " + cause, fixFor(failure, usualFix), failure);
    }

    public static RuntimeException ofConnecting(String place, Exception failure) {
        return of("Idem cannot connect to " + place, failure, "Check the settings of the DataSource.");
    }

    public static boolean isDown(Exception failure) {
        return !refusesLogin(failure)
                && (has(failure, List.of("08", "57P0", "53300", "90067", "90098", "90121"), List.of())
                        || Causes.of(failure, Throwable.class)
                                .anyMatch(cause -> cause instanceof SQLTransientConnectionException
                                        || cause instanceof SQLRecoverableException
                                        || cause instanceof IOException));
    }

    /** The SQL states are those of PostgreSQL and H2, and the codes those of MySQL. */
    private static String fixFor(Exception failure, String usualFix) {
        if (refusesLogin(failure)) {
            return "Check the name of the database, and the user name and password.";
        }
        if (has(failure, List.of("25006", "90097"), List.of(1290, 1792, 1836))) {
            return "The database is read-only. Call guarded methods on the route to the writer, or name the writer in"
                    + " idem.jdbc.data-source.";
        }
        if (has(failure, List.of("42501", "90096"), List.of(1142, 1143))) {
            return "The database user lacks a privilege. "
                    + (failure instanceof StoreTrial.Failed
                            ? "Let it select, insert, update and delete in idem_record."
                            : usualFix);
        }
        return hasWrongColumns(failure) ? "The table has the wrong columns. " + usualFix : usualFix;
    }

    /** Returns false if creating the table cannot be the cure for a failure to read it. */
    public static boolean mayLackTheTable(Exception failure) {
        return !isDown(failure) && !hasWrongColumns(failure);
    }

    private static boolean hasWrongColumns(Exception failure) {
        return has(failure, List.of("42703", "42804", "42883", "42S22", "22", "23"), List.of(1364));
    }

    public static IdemException unavailable(Exception failure) {
        return failure instanceof IdemException.StoreUnavailable known
                ? known
                : new IdemException.StoreUnavailable("The database failed: " + failure.getMessage(), failure);
    }

    private static boolean refusesLogin(Exception failure) {
        return has(failure, List.of("28", "3D000"), List.of(1044, 1045, 1049));
    }

    private static boolean has(Exception failure, List<String> statePrefixes, List<Integer> codes) {
        return Causes.of(failure, SQLException.class)
                .anyMatch(e -> codes.contains(e.getErrorCode())
                        || statePrefixes.stream().anyMatch(String.valueOf(e.getSQLState())::startsWith));
    }
}
