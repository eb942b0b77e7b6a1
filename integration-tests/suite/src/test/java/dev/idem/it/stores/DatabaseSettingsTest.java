package dev.idem.it.stores;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.it.rig.Servers;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Daemon;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.test.Race;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Phaser;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;

/** The database store under settings of servers, proxies and drivers that are not the defaults. */
@Tag("once")
@Tag("patient")
@Timeout(180)
class DatabaseSettingsTest {

    private static final long MINUTE = 60_000;
    private static final long DAY = 86_400_000;
    private static final byte[] RESULT = {1, 2, 3};

    private final HikariDataSource pool = new HikariDataSource();
    private final JdbcTemplate jdbc = new JdbcTemplate(pool);
    private final TransactionTemplate transaction = new TransactionTemplate(new DataSourceTransactionManager(pool));
    private JdbcStore store;

    @AfterEach
    void close() {
        pool.close();
    }

    @Test
    void aMariaDbThatCallsItselfMySqlReplays() {
        try (Database server = Database.mariadb("--version=8.0.11")) {
            open(server.create());
            Claim first = key(MINUTE);
            store.claim(first);
            store.complete(first, RESULT);

            assertThat(jdbc.queryForObject("SELECT VERSION()", String.class)).isEqualTo("8.0.11");
            assertThat(store.claim(first.by(7, first.times()))).hasFieldOrPropertyWithValue("result", RESULT);
        }
    }

    @Test
    void aServerThatLogsStatementsPurgesAndCounts() {
        try (Database server = Database.mariadb("--log-bin=log", "--binlog-format=STATEMENT")) {
            open(server.create());
            assertPurgesAndCounts();
        }
    }

    @Test
    @Tag("soak")
    @Tag("mysql")
    void soDoesMySql() {
        pool.setConnectionInitSql("SET binlog_format = STATEMENT");
        open(Servers.MYSQL.get().create());
        assertPurgesAndCounts();
    }

    /** The session's clock stands still, so each write comes in the same millisecond as the one before it. */
    @ParameterizedTest
    @ValueSource(strings = {"jdbc:mariadb", "jdbc:mysql"})
    void aDriverThatCountsOnlyChangedRowsLosesNoClaim(String driver) {
        pool.setConnectionInitSql("SET timestamp = " + Instant.now().getEpochSecond());
        open(Servers.MARIADB.get().create().replace("jdbc:mariadb", driver) + "?useAffectedRows=true");
        Claim claim = key(MINUTE);
        store.claim(claim);
        List<Predicate<Claim>> writes = List.of(
                store::renew,
                store::markCommit,
                held -> transaction.execute(status -> store.renew(held.inTransaction())),
                held -> transaction.execute(status -> store.completeLater(held.inTransaction())),
                held -> store.complete(held, RESULT),
                held -> store.completeAll(List.of(held)));

        assertThat(writes)
                .map(write -> Collections.nCopies(3, claim).stream().allMatch(write))
                .containsOnly(true);
    }

    @Test
    void behindPgBouncerOtherClientsKeepTheirIsolation() {
        Database server = Servers.POSTGRESQL.get();
        String url = serializable(server.create());
        int port = Machine.freePort();
        try (Daemon bouncer = server.pgBouncer(port)) {
            open(server.through(port, url) + "?prepareThreshold=0");

            List<List<String>> seen = Race.of(
                    4,
                    thread -> IntStream.range(0, 50)
                            .mapToObj(round -> {
                                if (thread < 2) {
                                    store.purge();
                                    store.increment(0);
                                }
                                return jdbc.queryForObject("SHOW transaction_isolation", String.class);
                            })
                            .toList());

            assertThat(seen.stream().flatMap(List::stream)).containsOnly("serializable");
            assertThat(bouncer.output()).contains("login attempt");
        }
    }

    @ParameterizedTest(name = "by default: {0}")
    @ValueSource(booleans = {false, true})
    void serializableTransactionsWithDifferentKeysDoNotConflict(boolean byDefault) {
        String url = Servers.POSTGRESQL.get().create();
        openSmallAnalysedTable(byDefault ? serializable(url) : url);
        transaction.setIsolationLevel(
                byDefault ? TransactionDefinition.ISOLATION_DEFAULT : TransactionDefinition.ISOLATION_SERIALIZABLE);
        Predicate<Claim> claim = joined -> store.claim(joined) == ACQUIRED;
        Predicate<Claim> complete = joined -> store.complete(joined, RESULT);

        for (long ttl : List.of(MINUTE, DAY)) {
            inStep(fourKeys(ttl), claim, complete);
            inStep(fourKeys(ttl), claim, store::completeLater);
            inStep(
                    fourKeys(ttl),
                    joined -> store.claimAll(List.of(joined)).equals(List.of(ACQUIRED)),
                    joined -> store.completeAll(List.of(joined)));
        }
        inStep(fourKeys(DAY), claim, store::renew);
        inStep(fourKeys(DAY), claim, store::release);
        inStep(fourTokens(), claim, complete);
        inStep(fourTokens(), joined -> store.spend(joined) == ACQUIRED, store::release);

        List<Claim> expired = fourKeys(DAY);
        expired.forEach(each -> store.issue(each.id(), 0));
        inStep(expired, claim, complete);

        List<Claim> leased = fourKeys(DAY);
        leased.forEach(store::claim);
        inStep(leased, store::markCommit, complete);
    }

    @Test
    void norDoTheyWhileABatchOfTheirOperationIsOpen() {
        openSmallAnalysedTable(serializable(Servers.POSTGRESQL.get().create()));
        List<Claim> batch = OpenStore.newClaims(200, MINUTE).stream()
                .map(Claim::inTransaction)
                .toList();
        List<Claim> expired = fourKeys(DAY);
        expired.forEach(each -> store.issue(each.id(), 0));

        transaction.executeWithoutResult(status -> {
            assertThat(store.claimAll(batch)).containsOnly(ACQUIRED);
            for (List<Claim> keys : List.of(fourKeys(DAY), expired)) {
                inStep(keys, joined -> store.claim(joined) == ACQUIRED, joined -> store.complete(joined, RESULT));
            }
            status.setRollbackOnly();
        });
    }

    @Test
    void aSerializableRepeatOfATokenDoesNotHoldUpItsOwner() {
        openSmallAnalysedTable(serializable(Servers.POSTGRESQL.get().create()));
        Claim owner = fourTokens().get(0);
        store.claim(owner);
        Claim repeat = new Claim(owner.id(), 7, Digest.NONE, Digest.NONE, true, true, owner.times(), owner.label());

        transaction.executeWithoutResult(status -> {
            assertThat(store.claim(repeat)).isInstanceOf(Found.Existing.class);
            assertThat(Race.of(1, i -> store.renew(owner))).containsOnly(true);
        });
    }

    @Test
    void writesOutsideTransactionsDoNotConflictUnderADefaultOfSerializable() {
        openSmallAnalysedTable(serializable(Servers.POSTGRESQL.get().create()));

        List<Boolean> allWritten = Race.of(
                8,
                i -> Stream.generate(() -> key(MINUTE))
                        .limit(25)
                        .allMatch(
                                claim -> store.claim(claim) == ACQUIRED && store.renew(claim) && store.release(claim)));

        assertThat(allWritten).containsOnly(true);
    }

    @Test
    void h2sClockIsTheSameInAZoneWithSummerTime() {
        for (String zone : List.of("Australia/Sydney", "America/New_York")) {
            try (HikariDataSource zoned = new HikariDataSource()) {
                zoned.setJdbcUrl(Servers.h2() + ";TIME ZONE=" + zone);
                long before = System.currentTimeMillis();
                new JdbcStore(zoned, zoned, true).issue(new Digest(1, 1), MINUTE);

                assertThat(new JdbcTemplate(zoned)
                                .queryForObject("SELECT expires_at FROM idem_record WHERE state = 'I'", Long.class))
                        .isBetween(before + MINUTE, System.currentTimeMillis() + MINUTE + 1);
            }
        }
    }

    private void open(String url) {
        pool.setJdbcUrl(url);
        pool.setUsername(Database.USER);
        store = new JdbcStore(pool, pool, true);
    }

    /** PostgreSQL then scans the table, and not its index. */
    private void openSmallAnalysedTable(String url) {
        open(url);
        fourKeys(DAY).forEach(store::claim);
        jdbc.execute("ANALYZE idem_record");
    }

    private void assertPurgesAndCounts() {
        store.issue(new Digest(1, 1), 0);
        store.issue(new Digest(2, 2), 0);

        assertThat(store.purge()).isFalse();
        assertThat(store.increment(0)).isLessThan(store.increment(0));
        assertThat(jdbc.queryForList("SELECT state FROM idem_record", String.class))
                .containsOnly("C");
    }

    /** Runs a transaction for each claim. All make their first write, then all their second, and then all commit. */
    private void inStep(List<Claim> claims, Predicate<Claim> first, Predicate<Claim> second) {
        Phaser all = new Phaser(claims.size());
        List<Boolean> written = Race.of(
                claims.size(),
                i -> transaction.execute(status -> {
                    Claim joined = claims.get(i).inTransaction();
                    try {
                        return Stream.of(first, second)
                                .allMatch(write -> write.test(joined) && all.arriveAndAwaitAdvance() > 0);
                    } finally {
                        all.arriveAndDeregister();
                    }
                }));
        assertThat(written).containsOnly(true);
    }

    private List<Claim> fourTokens() {
        List<Claim> tokens = Stream.generate(() -> claim(true, DAY)).limit(4).toList();
        tokens.forEach(token -> store.issue(token.id(), DAY));
        return tokens;
    }

    private static List<Claim> fourKeys(long ttl) {
        return Stream.generate(() -> key(ttl)).limit(4).toList();
    }

    private static Claim key(long ttl) {
        return claim(false, ttl);
    }

    private static Claim claim(boolean token, long ttl) {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        return new Claim(
                new Digest(random.nextLong(), random.nextLong()),
                random.nextLong(),
                Digest.NONE,
                Digest.NONE,
                token,
                false,
                new Claim.Times(MINUTE, DAY, ttl),
                new Label("suite", "pay", "", "key"));
    }

    private static String serializable(String url) {
        String name = url.substring(url.lastIndexOf('/') + 1);
        Database.execute(url, "ALTER DATABASE " + name + " SET default_transaction_isolation = 'serializable'");
        return url;
    }
}
