package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.IdemException;
import dev.idem.it.rig.Servers;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** Writes outside transactions, which share commits. The tests hold the pool's connections until a group has gathered. */
@Tag("once")
class GroupCommitTest {

    private static final int SIZE = 10;

    private final HikariDataSource pool = new HikariDataSource();
    private final HikariDataSource side = new HikariDataSource();
    private final List<Claim> claims = IntStream.range(0, SIZE)
            .mapToObj(i -> new Claim(
                    new Digest(i, i),
                    i,
                    Digest.NONE,
                    Digest.NONE,
                    false,
                    false,
                    new Claim.Times(60_000, 60_000, 60_000),
                    new Label("suite", "pay", "", "key")))
            .toList();
    private FaultyLink link;
    private Store store;

    private void open(String driver) throws IOException {
        Database server = (driver.equals("postgresql") ? Servers.POSTGRESQL : Servers.MARIADB).get();
        link = new FaultyLink(server.port());
        pool.setJdbcUrl(server.through(link.port(), server.create()).replace("mariadb", driver));
        pool.setUsername(Database.USER);
        pool.setMaximumPoolSize(2);
        pool.copyStateTo(side);
        store = new JdbcStore(pool, side, true);
    }

    @AfterEach
    void close() throws IOException {
        pool.close();
        side.close();
        link.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"postgresql", "mariadb", "mysql"})
    void aGroupTakesOneRoundTripAndEachGetsItsOwnAnswer(String driver) throws Exception {
        open(driver);
        Claim rival = claims.get(4).by(99, claims.get(4).times());
        store.claim(rival);
        store.complete(rival, new byte[] {7});

        assertThat(together(store::claim, link::takeRoundTrips).stream()
                        .map(CompletableFuture::join)
                        .filter(found -> found != Found.Signal.ACQUIRED))
                .singleElement()
                .hasFieldOrPropertyWithValue("result", new byte[] {7});
        // The pool may check a connection first.
        assertThat(link.takeRoundTrips()).isBetween(1, 2);

        Function<Claim, Boolean> complete =
                claim -> store.complete(claim, claim.id().bytes());
        assertThat(
                        together(
                                        claim -> complete.apply(claim.equals(claims.get(4)) ? rival : claim),
                                        link::takeRoundTrips)
                                .stream()
                                .map(CompletableFuture::join))
                .containsOnly(true);
        assertThat(link.takeRoundTrips()).isBetween(1, 2);
        assertThat(together(complete).stream().map(CompletableFuture::join))
                .containsExactly(true, true, true, true, false, true, true, true, true, true);
    }

    @ParameterizedTest
    @ValueSource(strings = {"postgresql", "mariadb", "mysql"})
    void aRowThatAnOpenTransactionHoldsDelaysOnlyItsOwnWrite(String driver) throws Exception {
        open(driver);
        claims.forEach(store::claim);
        List<CompletableFuture<Boolean>> released;
        try (Connection other = side.getConnection();
                PreparedStatement lock = other.prepareStatement("UPDATE idem_record SET ttl = 1 WHERE id = ?")) {
            other.setAutoCommit(false);
            lock.setBytes(1, claims.get(5).id().bytes());
            lock.executeUpdate();

            released = together(store::release);

            await().until(() ->
                    released.stream().filter(CompletableFuture::isDone).count() == SIZE - 1);
            assertThat(released.get(5)).isNotDone();
        }
        assertThat(released.stream().map(CompletableFuture::join)).containsOnly(true);
    }

    @ParameterizedTest
    @ValueSource(strings = {"postgresql", "mariadb", "mysql"})
    void aGroupWhoseAnswerIsLostIsToldThatTheStoreFailedAndNotThatItHeldNothing(String driver) throws Exception {
        open(driver);
        claims.forEach(store::claim);

        assertThat(together(store::release, () -> link.loseReplyTo("DELETE")))
                .allSatisfy(write ->
                        assertThatThrownBy(write::join).hasCauseInstanceOf(IdemException.StoreUnavailable.class));
    }

    @Test
    void aSourceThatPicksItsDatabaseByThreadKeepsEachWriteOnItsOwn() throws Exception {
        open("postgresql");
        Set<Thread> asked = ConcurrentHashMap.newKeySet();
        store = new JdbcStore(
                new DelegatingDataSource(pool) {
                    @Override
                    public Connection getConnection() throws SQLException {
                        asked.add(Thread.currentThread());
                        return super.getConnection();
                    }
                },
                side,
                true);
        asked.clear();

        assertThat(together(store::claim).stream().map(CompletableFuture::join)).containsOnly(Found.Signal.ACQUIRED);
        assertThat(asked).hasSize(SIZE);
    }

    private <T> List<CompletableFuture<T>> together(Function<Claim, T> write) throws SQLException {
        return together(write, () -> {});
    }

    @SuppressWarnings("try")
    private <T> List<CompletableFuture<T>> together(Function<Claim, T> write, Runnable gathered) throws SQLException {
        List<CompletableFuture<T>> results = new ArrayList<>();
        try (Connection one = pool.getConnection();
                Connection two = pool.getConnection()) {
            for (Claim claim : claims) {
                results.add(CompletableFuture.supplyAsync(() -> write.apply(claim), task -> {
                    Thread thread = new Thread(task);
                    thread.start();
                    Machine.until(
                            "a write to wait", () -> thread.getState().name().endsWith("WAITING"));
                }));
            }
            gathered.run();
        }
        return results;
    }
}
