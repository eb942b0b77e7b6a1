package dev.idem.jdbc;

import dev.idem.jdbc.internal.Dialect;
import dev.idem.jdbc.internal.NamespaceIndex;
import dev.idem.jdbc.internal.connection.Background;
import dev.idem.jdbc.internal.connection.NetworkTimeout;
import dev.idem.jdbc.internal.place.Place;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.StoreTrial;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** Adds the {@link NamespaceIndex} to a table that an earlier release made, or says how to. All else works without it. */
final class IndexUpgrade {

    private static final Logger LOG = System.getLogger(IndexUpgrade.class.getName());

    /** The instance that builds holds this record. A lock of the session's would not work behind PgBouncer. */
    private static final Digest LOCK = new Digest(0, -1);

    private static final Claim.Times AN_HOUR = new Claim.Times(3_600_000, 0, 0);
    private static final int TRIES = 5;

    private final Place.Access place;
    private final Database database;
    private final Store table;
    private final NamespaceIndex index;

    IndexUpgrade(Place.Access place, Database database, Store table) {
        this.place = place;
        this.database = database;
        this.table = table;
        this.index = database.dialect.index;
    }

    /** A build waits for open transactions and reads the whole table, so it does not hold up the start. */
    void start(boolean mayBuild) {
        try {
            if (database.run(false, index::exists)) {
                return;
            }
        } catch (RuntimeException e) {
            warn("Idem cannot tell whether idem_record in %s has the index idem_record_open (%s).", e.getMessage());
            return;
        }
        if (mayBuild) {
            CompletableFuture<?> unused = Background.start(this::buildUnlessAnotherDoes);
        } else {
            warn("The table idem_record in %s lacks the index idem_record_open, and %s.", "Idem may not create it");
        }
    }

    private boolean buildUnlessAnotherDoes() {
        Claim any = StoreTrial.newClaim();
        Claim lock = new Claim(LOCK, any.owner(), Digest.NONE, Digest.NONE, false, false, AN_HOUR, any.label());
        try {
            if (table.claim(lock) != Found.Signal.ACQUIRED) {
                warn(
                        "Another instance has begun to add the index idem_record_open to idem_record in %s. %s.",
                        "If it has stopped, only an instance that starts an hour after it will try again");
                return false;
            }
            try {
                build();
            } finally {
                table.release(lock);
            }
            LOG.log(
                    Level.INFO,
                    () -> "The table idem_record in " + place.name() + " now has the index idem_record_open.");
            return true;
        } catch (SQLException | RuntimeException e) {
            warn("Idem could not add the index idem_record_open to idem_record in %s (%s).", e.getMessage());
            return false;
        }
    }

    private void build() throws SQLException {
        for (int tries = 1; ; tries++) {
            try (Connection connection = place.secondPool().connect()) {
                NetworkTimeout.lift(connection);
                index.add(connection);
                return;
            } catch (SQLException e) {
                if (tries == TRIES || database.dialect.classify(e) == Dialect.Failure.OTHER) {
                    throw e;
                }
            }
            // A transaction was in the way. The pause lets the writers go on that had to wait behind the build.
            LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(1L << tries));
        }
    }

    private void warn(String problem, @Nullable String reason) {
        LOG.log(
                Level.WARNING,
                problem.formatted(place.name(), reason)
                        + " Without it, each search for keys in doubt reads the whole table. To add it, "
                        + index.advice());
    }
}
