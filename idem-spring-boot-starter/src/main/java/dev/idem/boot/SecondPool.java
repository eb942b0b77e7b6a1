package dev.idem.boot;

import com.zaxxer.hikari.HikariConfigMXBean;
import com.zaxxer.hikari.HikariDataSource;
import java.lang.System.Logger.Level;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.jdbc.DataSourceUnwrapper;
import org.springframework.jdbc.datasource.AbstractDriverBasedDataSource;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabase;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.util.ClassUtils;

/** Makes the small second pool that keeps renewals going when the application's own pool is busy. */
final class SecondPool {

    private static final int SIZE = 4;

    private SecondPool() {}

    /** Returns the data source itself if it cannot be copied. */
    static DataSource beside(DataSource main) {
        // A copy of a routing DataSource would reach only one of its databases.
        if (main instanceof EmbeddedDatabase
                || main instanceof AbstractDriverBasedDataSource
                || DataSourceUnwrapper.unwrap(main, AbstractRoutingDataSource.class) != null) {
            return main;
        }
        DataSource copy = ClassUtils.isPresent("com.zaxxer.hikari.HikariDataSource", SecondPool.class.getClassLoader())
                ? Hikari.copy(main)
                : null;
        try {
            return copy != null ? copy : DataSourceBuilder.derivedFrom(main).build();
        } catch (RuntimeException e) {
            System.getLogger(SecondPool.class.getName())
                    .log(
                            Level.WARNING,
                            "Idem cannot copy " + main.getClass() + ", so a busy pool can delay its leases."
                                    + " Declare a JdbcStore bean with a small second pool.",
                            e);
            return main;
        }
    }

    /** A class of its own, so that it is loaded only with Hikari. */
    private static final class Hikari {
        static @Nullable DataSource copy(DataSource main) {
            HikariDataSource pool = DataSourceUnwrapper.unwrap(main, HikariConfigMXBean.class, HikariDataSource.class);
            if (pool == null) {
                return null;
            }
            HikariDataSource side = new HikariDataSource();
            pool.copyStateTo(side);
            side.setPoolName("idem-side");
            side.setMaximumPoolSize(SIZE);
            side.setMinimumIdle(0);
            side.setRegisterMbeans(false);
            side.setMetricsTrackerFactory(null);
            side.setMetricRegistry(null);
            return side;
        }
    }
}
