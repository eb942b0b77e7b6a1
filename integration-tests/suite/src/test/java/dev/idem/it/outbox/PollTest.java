package dev.idem.it.outbox;

import static dev.idem.it.stores.OpenStore.NAMESPACE;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.stores.OpenStore;
import dev.idem.it.stores.PoolSetup;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Journal;
import dev.idem.store.OutboxStore;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** What the polls for due entries and journals read, and that they miss nothing. */
@Tag("once")
@Tag("patient")
@Timeout(60)
class PollTest {
    private static final List<String> NAMES = List.of("mail", "pay");
    private static final long MINUTE = 60_000;

    @Test
    void pollsDoNotReadAgainWhatAnOldTransactionKeepsInTheIndex() throws SQLException {
        String url;
        try (OpenStore open = PoolSetup.POSTGRESQL.open()) {
            url = open.pool().getJdbcUrl();
            open.store().outbox().prepare();
            open.transaction().executeWithoutResult(status -> addEntry(open, 0));
            addJournal(open);
        }
        try (Connection old = DriverManager.getConnection(url, Database.USER, "");
                Statement statement = old.createStatement()) {
            statement.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
            Database.execute(
                    url, "ALTER TABLE idem_work SET (autovacuum_enabled = false)", """
                    INSERT INTO idem_work (id, kind, state, queue, due_at, created_at, owner)
                    SELECT int8send(n) || int8send(queue), kind, state, queue, due_at - 60000 - n, created_at, 0
                    FROM idem_work, generate_series(1, 20000) n""", "DELETE FROM idem_work");

            for (Predicate<JdbcStore> poll :
                    List.<Predicate<JdbcStore>>of(PollTest::findsEntry, PollTest::findsJournal)) {
                long ofFirst = pagesOf(1, poll, url);
                long ofNextTen = pagesOf(11, poll, url) - ofFirst;

                assertThat(ofFirst).isGreaterThan(500);
                assertThat(ofNextTen).isLessThan(200);
            }
        }
    }

    /** An entry that was due some time before its commit stands for one whose transaction has stayed open for that long. */
    @OnEachDatabase
    void anEntryThatCommitsLateIsFoundByTheNextPollOrIfVeryLateWithinTwenty(Backend backend) {
        try (OpenStore open = PoolSetup.valueOf(backend.name()).open()) {
            OutboxStore outbox = open.store().outbox();
            outbox.prepare();

            commitAfterAPoll(open, -1_000);
            assertThat(findsEntry(open.store())).isTrue();
            assertThat(outbox.take(NAMESPACE, "mail", 1, 10 * MINUTE, 9, 1_000)).hasSize(1);

            commitAfterAPoll(open, -60 * MINUTE);
            assertThat(IntStream.range(0, 20).anyMatch(poll -> findsEntry(open.store())))
                    .isTrue();
            assertThat(findsEntry(open.store()))
                    .as("an entry that was found and not taken")
                    .isTrue();
            assertThat(outbox.take(NAMESPACE, "mail", 2, 10 * MINUTE, 9, 1_000)).hasSize(1);
        }
    }

    @OnEachDatabase
    void aJournalThatHasLongBeenDueIsFoundByTheFirstPollAfterItsLeaseHasLapsed(Backend backend) {
        try (OpenStore open = PoolSetup.valueOf(backend.name()).open()) {
            open.store().journals().prepare();
            Claim claim = addJournal(open);
            open.jdbc().update("UPDATE idem_work SET due_at = due_at - ?", 60 * MINUTE);
            assertThat(List.of(findsJournal(open.store()), findsJournal(open.store())))
                    .containsOnly(false);

            open.store().renew(claim.lapsed());

            assertThat(findsJournal(open.store())).isTrue();
        }
    }

    private static void commitAfterAPoll(OpenStore open, long dueIn) {
        open.transaction().executeWithoutResult(status -> {
            addEntry(open, dueIn);
            assertThat(findsEntry(open.store())).isFalse();
        });
    }

    private static void addEntry(OpenStore open, long dueIn) {
        OutboxStore.Entry entry = new OutboxStore.Entry(
                new OutboxStore.Header(new Digest(1, dueIn), NAMESPACE, "mail", null, ""),
                new OutboxStore.Status(OutboxStore.State.PENDING, OutboxStore.NO_OWNER, 0, 0, ""),
                0,
                new byte[1]);
        open.store().outbox().add(List.of(entry), dueIn);
    }

    private static Claim addJournal(OpenStore open) {
        Claim claim = OpenStore.newClaims(1, 10 * MINUTE)
                .get(0)
                .with(new Journal(NAMESPACE, "pay", true, 0, false, 0, new byte[1]));
        open.store().claim(claim);
        return claim;
    }

    private static boolean findsEntry(JdbcStore store) {
        return !store.outbox().namesDue(NAMESPACE, NAMES).isEmpty();
    }

    private static boolean findsJournal(JdbcStore store) {
        return !store.journals().due(NAMESPACE, NAMES, 9).isEmpty();
    }

    /** Returns how many pages of the table and its indexes a new instance reads in its first polls. */
    private static long pagesOf(int polls, Predicate<JdbcStore> poll, String url) {
        long before = pagesRead(url);
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(url);
            pool.setUsername(Database.USER);
            pool.setMinimumIdle(0);
            try (JdbcStore store = new JdbcStore(pool, new JdbcStore.Options(true, null, null))) {
                assertThat(IntStream.range(0, polls).anyMatch(each -> poll.test(store)))
                        .isFalse();
            }
        }
        return pagesRead(url) - before;
    }

    /** A connection is sure to have reported its counts only once it has ended. */
    private static long pagesRead(String url) {
        JdbcTemplate jdbc = new JdbcTemplate(new DriverManagerDataSource(url, Database.USER, ""));
        Machine.until(
                "all connections to end but this one and the old transaction",
                () -> jdbc.queryForObject(
                                "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database()", Long.class)
                        == 2);
        return jdbc.queryForObject(
                "SELECT heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit FROM pg_statio_user_tables WHERE relname = 'idem_work'",
                Long.class);
    }
}
