package dev.idem.jdbc.internal.driver;

import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Tells, without a round trip, whether a PostgreSQL transaction is still the one in which a statement ran.
 *
 * <p>The statement changes a setting until the end of its transaction. The server reports each change of that setting to the
 * driver, and so also that a commit, a rollback or an error has put it back. The setting is one that only a later transaction
 * would read. A server before version 14 does not report it, and the mark is then {@link #UNKNOWN}.
 */
public enum TransactionMark {
    SET,
    CLEAR,
    UNKNOWN;

    private static final String SETTING = "default_transaction_read_only";

    /** An expression that sets the mark. */
    public static final String EXPRESSION = "set_config('" + SETTING + "', 'on', TRUE)";

    private static final ClassLoader LOADER = TransactionMark.class.getClassLoader();
    private static final String CONNECTION = "org.postgresql.PGConnection";
    private static final @Nullable Method REPORTED = ClassUtils.isPresent(CONNECTION, LOADER)
            ? ClassUtils.getMethodIfAvailable(
                    ClassUtils.resolveClassName(CONNECTION, LOADER), "getParameterStatus", String.class)
            : null;

    /** The connection is unwrapped each time, because a wrapper may have replaced it after a failover. */
    public static TransactionMark of(Connection connection) {
        try {
            if (REPORTED == null || !connection.isWrapperFor(REPORTED.getDeclaringClass())) {
                return UNKNOWN;
            }
            Object value =
                    ReflectionUtils.invokeMethod(REPORTED, connection.unwrap(REPORTED.getDeclaringClass()), SETTING);
            return "on".equals(value) ? SET : "off".equals(value) ? CLEAR : UNKNOWN;
        } catch (SQLException closed) {
            return UNKNOWN;
        }
    }
}
