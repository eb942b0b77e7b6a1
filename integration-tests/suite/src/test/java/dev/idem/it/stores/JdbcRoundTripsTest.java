package dev.idem.it.stores;

import static dev.idem.it.stores.OpenStore.newClaims;
import static dev.idem.store.Found.Signal.ACQUIRED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.FaultyLink;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How often the database store goes to its server, counted on the wire, and the completions for which no caller waits. */
@Tag("once")
@Tag("patient")
@Timeout(120)
class JdbcRoundTripsTest {
    private static final long MINUTE = 60_000;
    private static final byte[] RESULT = {1, 2, 3};

    abstract static class ThroughALink {
        FaultyLink link;
        OpenStore open;
        JdbcStore store;

        void open(PoolSetup setup, String parameters) {
            link = new FaultyLink(setup.server().port());
            open = setup.openThrough(link.port(), parameters);
            store = open.store();
        }

        @AfterEach
        void close() throws IOException {
            link.close();
            open.close();
        }
    }

    @Nested
    class Claims extends ThroughALink {

        /** The driver changes its way after a statement's fifth use, and a pool now and then checks or opens a connection. */
        @ParameterizedTest
        @CsvSource({
            "POSTGRESQL, ''",
            "POSTGRESQL, ?stringtype=unspecified",
            "MARIADB, ''",
            "MARIADB, ?useServerPrepStmts=true"
        })
        void aFirstCallAndARepeatEachTakeOneRoundTrip(PoolSetup setup, String parameters) {
            open(setup, parameters);
            List<List<Integer>> rounds = IntStream.range(0, 12)
                    .mapToObj(round -> {
                        List<Integer> trips = new ArrayList<>();
                        for (boolean token : List.of(false, true)) {
                            trips.addAll(firstAndRepeat(token, false));
                            trips.addAll(open.committed(() -> firstAndRepeat(token, true)));
                        }
                        return trips;
                    })
                    .toList();

            assertThat(rounds.subList(7, 12)).contains(List.of(1, 1, 1, 1, 1, 1, 1, 1));
        }

        /** The first claim of a transaction also begins it. */
        @Test
        void onPostgresqlTheFirstClaimOfATransactionTakesItsBeginAlong() {
            open(PoolSetup.POSTGRESQL, "");

            List<Integer> trips = newClaims(12, MINUTE).stream()
                    .map(claim -> open.committed(() -> tripsOf(() -> store.claim(claim.inTransaction()))))
                    .toList();

            assertThat(trips.subList(7, 12)).contains(1);
        }

        @Test
        void onMariaDbARepeatInAnOpenTransactionKeepsNoOtherRepeatOut() {
            open(PoolSetup.MARIADB, "");
            Claim first = newClaims(1, MINUTE).get(0);
            store.claim(first);
            store.complete(first, RESULT);
            Claim repeat = first.by(7, first.times());

            open.transaction().executeWithoutResult(status -> {
                assertThat(store.claim(repeat.inTransaction())).hasFieldOrPropertyWithValue("result", RESULT);
                assertThat(OpenStore.elsewhere(() -> store.claim(repeat)))
                        .hasFieldOrPropertyWithValue("result", RESULT);
            });
        }

        private List<Integer> firstAndRepeat(boolean token, boolean joined) {
            Claim key = newClaims(1, MINUTE).get(0);
            Claim first = new Claim(key.id(), 1, key.content(), key.caller(), token, joined, key.times(), key.label());
            Claim repeat = new Claim(key.id(), 2, key.content(), key.caller(), token, joined, key.times(), key.label());
            if (token) {
                OpenStore.elsewhere(() -> {
                    store.issue(key.id(), MINUTE);
                    return null;
                });
            }
            int ofFirst = tripsOf(() -> assertThat(store.claim(first)).isEqualTo(ACQUIRED));
            store.complete(first, RESULT);
            return List.of(
                    ofFirst,
                    tripsOf(() -> assertThat(store.claim(repeat)).hasFieldOrPropertyWithValue("result", RESULT)));
        }

        private int tripsOf(Supplier<?> work) {
            link.takeRoundTrips();
            Object unused = work.get();
            return link.takeRoundTrips();
        }
    }

    abstract static class Completions extends ThroughALink {
        private final List<Claim> claims = newClaims(40, MINUTE);

        Completions(PoolSetup setup) {
            open(setup, "");
            claims.forEach(store::claim);
        }

        @Test
        void theCallerDoesNotWaitAndThoseThatAreReadyGoTogether() {
            assertThat(send(claims.subList(0, 1))).allMatch(CompletableFuture::join);
            link.takeRoundTrips();
            link.freeze(true);

            List<CompletableFuture<Boolean>> sent = send(claims);

            assertThat(sent).noneMatch(CompletableFuture::isDone);
            link.freeze(false);
            assertThat(sent).allMatch(CompletableFuture::join);
            // There may be a second group, which may have to open a connection.
            assertThat(link.takeRoundTrips()).isLessThan(15);
            assertStored(claims);
        }

        @Test
        void aDrainedApplicationPoolHoldsNoneUp() throws SQLException {
            List<Connection> held = new ArrayList<>();
            while (held.size() < open.pool().getMaximumPoolSize()) {
                held.add(open.pool().getConnection());
            }

            assertThat(send(claims))
                    .allSatisfy(sent -> assertThat(sent)
                            .succeedsWithin(Duration.ofSeconds(20))
                            .isEqualTo(true));

            for (Connection connection : held) {
                connection.close();
            }
        }

        @Test
        void aLockedRowIsNotWaitedFor() {
            open.transaction().executeWithoutResult(status -> {
                open.jdbc()
                        .update(
                                "UPDATE idem_record SET ttl = 1 WHERE id = ?",
                                claims.get(5).id().bytes());

                List<CompletableFuture<Boolean>> sent = claims.stream()
                        .map(claim -> store.sendCompletion(claim, claim.id().bytes()))
                        .map(answer -> answer == null
                                ? CompletableFuture.completedFuture(false)
                                : answer.exceptionally(failure -> false))
                        .toList();

                await().until(() -> sent.stream().allMatch(CompletableFuture::isDone));
                assertThat(sent.get(5)).isCompletedWithValue(false);
            });
        }

        @Test
        void aHungConnectionHoldsUpOnlyItsOwnGroupAndOnceAllHangCallersWriteTheirOwn() {
            Claim marked = claims.get(0);
            List<CompletableFuture<Boolean>> hung = new ArrayList<>();
            for (int i = 0; i < 3; i++) {
                assertThat(send(claims.subList(1, 2))).allMatch(CompletableFuture::join);
                byte[] result = ("swallowed " + i).getBytes(StandardCharsets.UTF_8);
                link.swallowReplyTo(onTheWire(result));
                hung.add(store.sendCompletion(marked, result));
                await().until(() -> store.claim(marked.by(7, marked.times())) instanceof Found.Existing record
                        && Arrays.equals(record.result(), result));
            }

            assertThat(hung).noneMatch(CompletableFuture::isDone);
            assertThat(store.sendCompletion(claims.get(2), RESULT)).isNull();
            assertThat(store.complete(claims.get(2), RESULT)).isTrue();
        }

        @Test
        void closingSendsWhatIsLeftAndTakesNoMore() {
            link.delay(Duration.ofMillis(20));
            List<CompletableFuture<Boolean>> sent = send(claims);

            store.close();

            assertThat(sent).allSatisfy(answer -> assertThat(answer).isCompletedWithValue(true));
            assertThat(store.sendCompletion(claims.get(0), RESULT)).isNull();
        }

        String onTheWire(byte[] result) {
            return new String(result, StandardCharsets.UTF_8);
        }

        private List<CompletableFuture<Boolean>> send(List<Claim> owners) {
            return owners.stream()
                    .map(claim -> store.sendCompletion(claim, claim.id().bytes()))
                    .toList();
        }

        private void assertStored(List<Claim> owners) {
            assertThat(owners)
                    .allSatisfy(claim -> assertThat(store.claim(claim.by(7, claim.times())))
                            .hasFieldOrPropertyWithValue("result", claim.id().bytes()));
        }
    }

    @Nested
    class CompletionsOnPostgresql extends Completions {
        CompletionsOnPostgresql() {
            super(PoolSetup.POSTGRESQL);
        }
    }

    @Nested
    class CompletionsOnMariaDb extends Completions {
        CompletionsOnMariaDb() {
            super(PoolSetup.MARIADB);
        }
    }

    @Nested
    @Tag("soak")
    @Tag("mysql")
    class CompletionsOnMySql extends Completions {
        CompletionsOnMySql() {
            super(PoolSetup.MYSQL);
        }

        @Override
        String onTheWire(byte[] result) {
            return HexFormat.of().formatHex(result);
        }
    }
}
