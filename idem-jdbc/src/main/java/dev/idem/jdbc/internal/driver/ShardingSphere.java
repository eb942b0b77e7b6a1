package dev.idem.jdbc.internal.driver;

import static dev.idem.SetupException.Kind.DATABASE_ROUTING;
import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import org.springframework.util.ClassUtils;
import org.springframework.util.MethodInvoker;

/**
 * Asks ShardingSphere-JDBC what is behind its connection, since no SQL statement can find that out. It commits on each of
 * its databases in turn, so with several of them a record could commit without the rows, or the rows without the record.
 */
public final class ShardingSphere {

    private static final String CONNECTION =
            "org.apache.shardingsphere.driver.jdbc.core.connection.ShardingSphereConnection";
    private static final String SINGLE_RULE = "org.apache.shardingsphere.single.rule.SingleRule";
    private static final String DATA_NODES =
            "org.apache.shardingsphere.infra.rule.attribute.datanode.DataNodeRuleAttribute";

    private ShardingSphere() {}

    /**
     * True if the connection is ShardingSphere's and writes to several databases. A primary and its replicas count as one.
     *
     * @throws SetupException if the table is not in exactly one place
     */
    public static boolean spansDatabases(Connection connection) throws SQLException {
        if (!ClassUtils.isPresent(CONNECTION, null) || !connection.isWrapperFor(type(CONNECTION))) {
            return false;
        }
        Object sharding = connection.unwrap(type(CONNECTION));
        Object database =
                call(call(sharding, "getContextManager"), "getDatabase", call(sharding, "getCurrentDatabaseName"));
        Object rules = call(database, "getRuleMetaData");
        int databases = count(call(call(rules, "getSingleRule", type(SINGLE_RULE)), "getDataSourceNames"));
        int tables = 0;
        for (Object nodes : (Collection<?>) call(rules, "getAttributes", type(DATA_NODES))) {
            tables += count(call(nodes, "getDataNodesByTableName", "idem_record"));
        }
        // ShardingSphere puts a new table into a random database, so two instances could each make their own.
        if (tables > 1 || (tables == 0 && databases > 1)) {
            throw new SetupException(
                    DATABASE_ROUTING,
                    "ShardingSphere has the table idem_record in " + tables
                            + " places, but Idem needs exactly one such table.",
                    "Create it in one database with the script from the idem-jdbc jar, list it under the"
                            + " rule !SINGLE, and take it out of any !SHARDING or !BROADCAST rule.");
        }
        return databases > 1;
    }

    private static int count(Object collection) {
        return ((Collection<?>) collection).size();
    }

    private static Class<?> type(String name) {
        try {
            return ClassUtils.forName(name, null);
        } catch (ClassNotFoundException e) {
            throw unknownRelease(e);
        }
    }

    private static Object call(Object target, String method, Object... arguments) {
        MethodInvoker invoker = new MethodInvoker();
        invoker.setTargetObject(target);
        invoker.setTargetMethod(method);
        invoker.setArguments(arguments);
        try {
            invoker.prepare();
            return requireNonNull(invoker.invoke());
        } catch (ReflectiveOperationException e) {
            throw unknownRelease(e);
        }
    }

    private static SetupException unknownRelease(Exception cause) {
        return new SetupException(
                DATABASE_ROUTING,
                "Idem cannot ask this release of ShardingSphere which databases it writes to.",
                "Use ShardingSphere 5.5.2, or set idem.jdbc.data-source to a DataSource that does not go through it.",
                cause);
    }
}
