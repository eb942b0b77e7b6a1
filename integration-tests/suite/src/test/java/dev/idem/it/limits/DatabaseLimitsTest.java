package dev.idem.it.limits;

import static dev.idem.it.stores.OpenStore.newClaims;
import static dev.idem.store.Store.Renewal.RENEWED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.IdemException;
import dev.idem.it.stores.OpenStore;
import dev.idem.it.stores.PoolSetup;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.FaultyLink;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import dev.idem.test.Race;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;

/** What the database store's background work costs as the table grows, and that none of it hangs. */
@Tag("soak")
@Tag("limits")
@Tag("once")
@Timeout(100)
class DatabaseLimitsTest {

    private static final Duration TIMEOUT = Duration.ofSeconds(20);

    @ParameterizedTest
    @CsvSource({"POSTGRESQL,100000", "POSTGRESQL,1000000", "MARIADB,100000", "MARIADB,1000000"})
    void aListingReadsTheOpenKeysAndNotTheDoneOnes(PoolSetup setup, int done) {
        try (OpenStore open = setup.open();
                JdbcStore store = new JdbcStore(open.pool(), open.pool(), false)) {
            boolean postgres = setup == PoolSetup.POSTGRESQL;
            // With one connection for both pools, the server's counters for the session cover the store's statements.
            open.pool().setMaximumPoolSize(1);
            open.pool().getHikariPoolMXBean().softEvictConnections();
            open.jdbc()
                    .update("INSERT INTO idem_record (id, version, state, expires_at, owner, result) SELECT "
                            + (postgres ? "int8send(seq) || int8send(seq)" : "UNHEX(LPAD(HEX(seq), 32, '0'))")
                            + ", 1, 'D', 9000000000000 + seq, seq, 'done' FROM "
                            + (postgres ? "generate_series(1::bigint, " + done + ") seq" : "seq_1_to_" + done));
            List<Claim> inDoubt = newClaims(100, 0);
            open.store().claimAll(inDoubt);
            open.store().claimAll(newClaims(900, 600_000));
            Runnable list =
                    () -> assertThat(store.inDoubt(OpenStore.NAMESPACE, 1000)).hasSize(100);

            Cost listing = Cost.of(open, postgres, list);
            Cost finding = Cost.of(
                    open,
                    postgres,
                    () -> assertThat(open.store()
                                    .findInDoubt(
                                            OpenStore.NAMESPACE, inDoubt.get(0).id()))
                            .isPresent());
            open.jdbc().execute(setup.dropIndex());
            Cost control = Cost.of(open, postgres, list);

            System.out.printf(
                    "Limits: %s, %d done and 1000 open: listing %s, one by id %s, listing without the index %s%n",
                    setup, done, listing, finding, control);
            assertThat(listing.rowsRead).isBetween(1000L, 3000L);
            assertThat(finding.rowsRead).isLessThan(100);
            assertThat(control.rowsRead).isGreaterThan(done / 4);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void aThousandLeasesTakeTwoRoundTripsToRenew(PoolSetup setup) throws IOException {
        try (FaultyLink link = new FaultyLink(setup.server().port());
                OpenStore open = setup.openThrough(link.port(), "")) {
            List<List<Claim>> calls =
                    Stream.generate(() -> newClaims(1000, 30_000)).limit(100).toList();
            calls.forEach(open.store()::claimAll);
            link.delay(Duration.ofMillis(5));
            link.takeRoundTrips();

            long start = System.nanoTime();
            calls.forEach(claims ->
                    assertThat(open.store().renewEach(claims, TIMEOUT)).containsOnly(RENEWED));
            long millis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);

            int roundTrips = link.takeRoundTrips();
            System.out.printf(
                    "Limits: %s, 100000 leases renewed 5 ms away in %d ms and %d round trips%n",
                    setup, millis, roundTrips);
            // The pool may open or check a connection.
            assertThat(roundTrips).isLessThan(230);
        }
    }

    @Test
    void noStatementOutsideATransactionWaitsForEverOnASilentConnection() {
        List<BiConsumer<Store, Claim>> writes = List.of(Store::renew, Store::release, (store, claim) -> store.purge());

        List<Throwable> failures = Race.of(2 * writes.size(), i -> {
            PoolSetup setup = i % 2 == 0 ? PoolSetup.POSTGRESQL : PoolSetup.MARIADB;
            try (FaultyLink link = new FaultyLink(setup.server().port());
                    OpenStore open = setup.openThrough(link.port(), i % 2 == 0 ? "?prepareThreshold=0" : "")) {
                Claim claim = newClaims(1, 600_000).get(0);
                open.store().claim(claim);
                link.swallowReplyTo("idem_record");
                return catchThrowable(() -> writes.get(i / 2).accept(open.store(), claim));
            }
        });

        assertThat(failures).allMatch(IdemException.StoreUnavailable.class::isInstance);
    }

    private record Cost(long rowsRead, long micros) {
        static Cost of(OpenStore open, boolean postgres, Runnable work) {
            work.run();
            long before = rowsRead(open.jdbc(), postgres);
            long start = System.nanoTime();
            work.run();
            long micros = TimeUnit.NANOSECONDS.toMicros(System.nanoTime() - start);
            return new Cost(rowsRead(open.jdbc(), postgres) - before, micros);
        }

        private static long rowsRead(JdbcTemplate jdbc, boolean postgres) {
            if (!postgres) {
                return jdbc.queryForObject("SHOW SESSION STATUS LIKE 'Rows_read'", (row, n) -> row.getLong(2));
            }
            jdbc.execute("SELECT pg_stat_force_next_flush()");
            return jdbc.queryForObject("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables", Long.class);
        }
    }
}
