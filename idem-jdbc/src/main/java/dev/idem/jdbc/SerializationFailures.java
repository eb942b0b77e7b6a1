package dev.idem.jdbc;

import java.sql.SQLException;
import org.springframework.dao.CannotAcquireLockException;
import org.springframework.dao.ConcurrencyFailureException;
import org.springframework.jdbc.support.SQLExceptionSubclassTranslator;
import org.springframework.jdbc.support.SQLExceptionTranslator;

/** Recognises a serialization failure or deadlock, and gives it the type on which applications retry a transaction. */
final class SerializationFailures {

    private static final String TASK = "Writing to idem_record";
    private static final SQLExceptionTranslator TRANSLATOR = new SQLExceptionSubclassTranslator();

    private static final int INNODB_RECORD_CHANGED = 1020;
    private static final int INNODB_LOCK_TIMEOUT = 1205;
    private static final int INNODB_DEADLOCK = 1213;

    private SerializationFailures() {}

    static boolean includes(SQLException e) {
        return switch (e.getErrorCode()) {
            case INNODB_RECORD_CHANGED, INNODB_DEADLOCK -> true;
            // MySQL's driver gives a lock timeout the state of a serialization failure.
            case INNODB_LOCK_TIMEOUT -> false;
            default -> "40001".equals(e.getSQLState()) || "40P01".equals(e.getSQLState());
        };
    }

    static ConcurrencyFailureException translate(SQLException e) {
        // Spring has no translation for a row that is newer than MariaDB's snapshot, whose state is the general one.
        return TRANSLATOR.translate(TASK, null, e) instanceof ConcurrencyFailureException usual
                ? usual
                : new CannotAcquireLockException(TASK + "; " + e.getMessage(), e);
    }
}
