package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.KeyInDoubt;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.util.Assert;

/** Batches on each store, with no broker. A listener that is called directly is guarded all the same. */
@Tag("wide")
class BatchTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Importer.class).withoutWeb().set("idem.wait-for", "30s"));

    static class Importer {
        static final Set<String> DONE = ConcurrentHashMap.newKeySet();

        @JmsListener(destination = "unused")
        @Idempotent(key = "#item", recover = "find")
        public void load(List<String> stubIds) throws Exception {
            for (String stubId : stubIds) {
                Stub.run(stubId);
                DONE.add(stubId);
            }
        }

        Optional<String> find(List<String> stubIds) {
            return stubIds.stream().filter(DONE::contains).findAny();
        }
    }

    @OnEachStore
    void overlappingBatchesHandleEachItemOnceAndDoNotDeadlock(Backend backend) {
        List<App> instances = List.of(APPS.on(backend), APPS.other(backend));
        for (boolean inTransaction : List.of(false, true)) {
            Queue<Integer> handled = new ConcurrentLinkedQueue<>();

            Race.of(4, thread -> {
                App app = instances.get(thread % 2);
                List<Integer> items = new ArrayList<>(
                        IntStream.range(thread * 10, thread * 10 + 40).boxed().toList());
                Collections.shuffle(items, new Random(thread));
                Runnable batch = () -> app.bean(Idem.class)
                        .forEachNew("load " + inTransaction, items, String::valueOf, handled::addAll);
                if (inTransaction) {
                    app.transactions().executeWithoutResult(status -> batch.run());
                } else {
                    batch.run();
                }
                return thread;
            });

            assertThat(handled).hasSize(70).doesNotHaveDuplicates();
        }
    }

    @OnEachDatabase
    void aBatchOfThousandsIsHandledAndRemembered(Backend backend) {
        App app = APPS.on(backend);
        List<Integer> given = new ArrayList<>();

        for (int size : List.of(10, 2_500, 2_501)) {
            List<Integer> items = IntStream.range(0, size).boxed().toList();
            app.transactions()
                    .executeWithoutResult(status -> app.bean(Idem.class)
                            .forEachNew("thousands", items, String::valueOf, fresh -> given.add(fresh.size())));
        }

        assertThat(given).containsExactly(10, 2_490, 1);
    }

    @OnEachStore
    void aBatchThatRollsBackRunsAgainWhole(Backend backend) {
        App app = APPS.on(backend);
        List<List<String>> calls = new ArrayList<>();
        Runnable batch =
                () -> app.bean(Idem.class).forEachNew("undo", List.of("b", "a", "b"), item -> item, calls::add);

        app.transactions().executeWithoutResult(status -> {
            batch.run();
            status.setRollbackOnly();
        });
        batch.run();
        batch.run();

        assertThat(calls).containsExactly(List.of("b", "a"), List.of("b", "a"));
    }

    @OnEachDatabase
    void aBatchThatFailsInATransactionThatCommitsAnywayIsInDoubtForItsFullTime(Backend backend) {
        App app = APPS.on(backend);
        Idem idem = app.bean(Idem.class);

        app.transactions()
                .executeWithoutResult(status -> assertThatThrownBy(() -> idem.forEachNew(
                                "caught", List.of("a", "b"), item -> item, items -> Assert.state(false, "half done")))
                        .hasMessage("half done"));

        List<KeyInDoubt> doubts = idem.keysInDoubt(10);
        assertThat(doubts).map(KeyInDoubt::key).containsExactlyInAnyOrder("a", "b");
        assertThat(app.bean(JdbcTemplate.class)
                        .queryForList(
                                "SELECT expires_at - lease_until FROM idem_record WHERE operation = 'caught'",
                                Long.class))
                .containsOnly(Duration.ofDays(30).toMillis());
        doubts.forEach(idem::settleAsDone);
    }

    @Test
    void theTtlOfASlowTransactionCountsFromItsEnd() {
        try (App app = Backend.POSTGRESQL.setup().withoutWeb().start()) {
            Idem idem = app.bean(Idem.class);
            long start = System.currentTimeMillis();

            // The expiry comes from the database's own clock, so real time must pass in the transaction.
            app.transactions()
                    .executeWithoutResult(status -> idem.forEachNew(
                            "slow",
                            List.of("a", "b"),
                            item -> item,
                            items -> idem.guard("slow", "c").run(() -> Machine.sleep(1500))));

            assertThat(app.bean(JdbcTemplate.class)
                            .queryForList("SELECT expires_at FROM idem_record WHERE state = 'D'", Long.class))
                    .hasSize(3)
                    .allMatch(expiry ->
                            expiry >= start + 1499 + Duration.ofDays(1).toMillis());
        }
    }

    @OnEachStore
    void afterAFailureOutsideATransactionEachElementIsRecoveredOnItsOwn(Backend backend) throws Exception {
        Importer importer = APPS.on(backend).bean(Importer.class);
        List<Stub> stubs = List.of(Stub.plain(), Stub.of(Stub.failingOnce(new IllegalStateException())), Stub.plain());
        List<String> ids = stubs.stream().map(Stub::id).toList();

        assertThatThrownBy(() -> importer.load(ids)).isInstanceOf(IllegalStateException.class);
        importer.load(ids);
        importer.load(ids);

        assertThat(stubs).map(Stub::runs).containsExactly(1, 2, 1);
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL"})
    void fiveHundredItemsCostTwoRoundTripsEvenWithDuplicatesAmongThem(Backend backend) throws IOException {
        Database database = Servers.POSTGRESQL.get();
        try (FaultyLink link =
                new FaultyLink(backend == Backend.REDIS ? Servers.REDIS.get().port() : database.port())) {
            Setup setup = backend.setup()
                    .withoutWeb()
                    .redisAt(link.port())
                    .set("spring.datasource.hikari.maximum-pool-size", 1);
            if (backend == Backend.POSTGRESQL) {
                setup.set("spring.datasource.url", database.through(link.port(), database.create()));
            }
            try (App app = setup.start()) {
                for (int round = 0; round < 8; round++) {
                    List<Integer> items = IntStream.range(round * 400, round * 400 + 500)
                            .boxed()
                            .toList();
                    int fresh = round == 0 ? 500 : 400;
                    app.transactions().executeWithoutResult(status -> {
                        // This carries the BEGIN, whose early reply the link would take for the end of a round trip.
                        app.bean(JdbcTemplate.class).execute("SELECT 1");
                        link.takeRoundTrips();
                        app.bean(Idem.class)
                                .forEachNew(
                                        "load",
                                        items,
                                        String::valueOf,
                                        given -> assertThat(given).hasSize(fresh));
                    });

                    // On PostgreSQL the third is the application's own commit.
                    assertThat(link.takeRoundTrips()).isEqualTo(backend == Backend.REDIS ? 2 : 3);
                }
            }
        }
    }
}
