package dev.idem.jdbc;

import static dev.idem.SetupException.Kind.DATABASE_SETUP;

import dev.idem.SetupException;
import dev.idem.internal.support.Futures;
import dev.idem.jdbc.internal.connection.Background;
import dev.idem.jdbc.internal.place.Place;
import dev.idem.jdbc.internal.place.SetupFailures;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.store.StoreTrial;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.springframework.jdbc.datasource.ConnectionHolder;

/**
 * Tries a table before the first call goes through it: on the application's pool, on the second pool, on the renewals'
 * connection, and in a transaction. It uses random keys, and removes them again.
 */
final class TableTrial {

    /** A lock of another instance's can get in the way once, and must not stop the application. */
    private static final int TRIES = 3;

    /** H2 and MySQL make a repeat wait a second or more for an open transaction, which the trial ends after this long. */
    private static final long REPEAT_MILLIS = 20;

    /** A takeover needs a record in doubt. If the process dies in the middle, that expires by itself. */
    private static final Claim.Times IN_DOUBT_BRIEFLY = new Claim.Times(60_000, 60_000, 60_000);

    private static final Duration RENEWAL_TIMEOUT = Duration.ofSeconds(30);

    private final Place.Access access;
    private final Database database;
    private final RecordTable table;
    private final RecordTable onSecondPool;

    TableTrial(Place.Access access, Database database) {
        this.access = access;
        this.database = database;
        this.table = new RecordTable(database, access.plainHikari());
        this.onSecondPool = new RecordTable(
                new Database(database.dialect, access.secondPool(), access.secondPool(), access.renewals(), () -> null),
                false);
    }

    /** Throws {@link SetupException}, or {@link IdemException.StoreUnavailable} if the database is only down. */
    void run() {
        for (int tries = 1; ; tries++) {
            try {
                withNewClaim(this::tryBothPools);
                StoreTrial.run(table);
                withNewClaim(this::tryToken);
                // Such a thread must not wait for a second connection of the application's pool.
                if (database.canJoin() && !Database.threadMayHoldConnection()) {
                    withNewClaim(this::tryTransaction);
                }
                return;
            } catch (StoreTrial.Failed e) {
                if (tries == TRIES || SetupFailures.isDown(e)) {
                    throw SetupFailures.of(
                            "Idem cannot keep its records in " + access.name() + ". " + e.step() + " failed",
                            e,
                            "The columns and the primary key must be as in " + database.dialect.schemaResource
                                    + " from the idem-jdbc jar. If"
                                    + " a firewall or proxy refuses the statement, allow it for idem_record.");
                }
            }
        }
    }

    private void tryBothPools(Claim claim) {
        Claim repeat = rival(claim);
        StoreTrial.step("A claim", () -> table.claim(claim) == Found.Signal.ACQUIRED);
        StoreTrial.step("A repeat on the second pool", () -> {
            Found found = onSecondPool.claim(repeat);
            if (found == Found.Signal.ACQUIRED) {
                onSecondPool.release(repeat);
                throw new SetupException(
                        DATABASE_SETUP,
                        "Idem's own connection pool does not see a record that was written to " + access.name() + ".",
                        "Idem's pool and the application's pool must reach the same database"
                                + " and schema, and idem_record needs its primary key.");
            }
            return found instanceof Found.Existing;
        });
        StoreTrial.step("A look at a running record", () -> table.isRunning(claim.id()));
        StoreTrial.step(
                "A renewal of unrelated leases",
                () -> table.renewEach(List.of(claim, repeat), RENEWAL_TIMEOUT)
                        .equals(List.of(Store.Renewal.RENEWED, Store.Renewal.LOST)));
        StoreTrial.step("A lapse", () -> onSecondPool.renew(claim.lapsed()));
        StoreTrial.step(
                "A listing", () -> table.inDoubt(claim.label().namespace(), 0).isEmpty());
        StoreTrial.step(
                "A look at a record in doubt",
                () -> table.findInDoubt(claim.label().namespace(), claim.id()).isPresent());
        StoreTrial.step("A takeover", () -> table.takeOver(repeat, claim.owner()));
        StoreTrial.step("A release on the second pool", () -> onSecondPool.release(repeat));
    }

    /** The release of a key's claim deletes the record, where that of a token's leaves it. */
    private void tryToken(Claim claim) {
        Claim token = StoreTrial.asToken(claim);
        StoreTrial.step("The claim of a token", () -> {
            table.issue(token.id(), token.times().ttl());
            return table.claim(token) == Found.Signal.ACQUIRED;
        });
        StoreTrial.step("The release of a token", () -> table.release(token));
        StoreTrial.step("The spending of a token", () -> table.spend(token) == Found.Signal.ACQUIRED);
        StoreTrial.step("A release", () -> table.release(claim));
    }

    private void tryTransaction(Claim claim) {
        Claim repeat = rival(claim);
        StoreTrial.step("A claim in a transaction", () -> {
            Found found = Background.join(rollBackBeside(claim.inTransaction(), repeat));
            boolean rolledBack = found == Found.Signal.ACQUIRED || onSecondPool.claim(repeat) == Found.Signal.ACQUIRED;
            if (!rolledBack) {
                throw new SetupException(
                        DATABASE_SETUP,
                        "A rollback does not undo a write to idem_record in " + access.name() + ".",
                        "The table needs an engine with transactions, such as InnoDB.");
            }
            return onSecondPool.release(repeat);
        });
    }

    /** Claims and completes a record in a transaction while a repeat looks at it, rolls back, and returns the repeat. */
    private CompletableFuture<Found> rollBackBeside(Claim joined, Claim repeat) {
        try (Connection connection = access.pool().connect()) {
            ConnectionHolder holder = new ConnectionHolder(connection);
            RecordTable inTransaction = new RecordTable(
                    new Database(database.dialect, access.pool(), access.secondPool(), access.renewals(), () -> holder),
                    false);
            boolean autoCommit = connection.getAutoCommit();
            connection.setAutoCommit(false);
            try {
                StoreTrial.step("A claim in a transaction", () -> inTransaction.claim(joined) == Found.Signal.ACQUIRED);
                CompletableFuture<Found> found = Background.start(() -> onSecondPool.claim(repeat));
                Futures.failureOf(found.copy().orTimeout(REPEAT_MILLIS, TimeUnit.MILLISECONDS));
                StoreTrial.step(
                        "A completion in a transaction",
                        () -> inTransaction.markCommit(joined)
                                && inTransaction.completeLater(joined)
                                && inTransaction.complete(joined, new byte[1]));
                return found;
            } finally {
                connection.rollback();
                connection.setAutoCommit(autoCommit);
            }
        } catch (SQLException e) {
            throw SetupFailures.unavailable(e);
        }
    }

    private void withNewClaim(Consumer<Claim> steps) {
        Claim claim = StoreTrial.newClaim();
        try {
            steps.accept(claim.by(claim.owner(), IN_DOUBT_BRIEFLY));
        } catch (RuntimeException e) {
            StoreTrial.cleanUpAfter(e, () -> {
                table.release(claim);
                table.release(rival(claim));
            });
            throw e;
        }
    }

    private static Claim rival(Claim claim) {
        return claim.by(~claim.owner(), claim.times());
    }
}
