package dev.idem.it.crash;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

/** Workers that die or stall in a controller whose effects are all in transactions. No operator steps in. */
@Tag("once")
class TakeoverTest {
    private static final long LEASE_MILLIS = 500;

    @RegisterExtension
    static final Apps APPS = new Apps(TakeoverTest::setup);

    @RestController
    static class Orders {
        private final Effects effects;
        private final TransactionTemplate transactions;

        Orders(Effects effects, TransactionTemplate transactions) {
            this.effects = effects;
            this.transactions = transactions;
        }

        /** A forked instance has no stubs, so a header, which is not part of the content, says where it hangs. */
        @PostMapping("/orders")
        @Idempotent(effects = Idempotent.Effects.TRANSACTIONS)
        Effects.Done order(@RequestBody Effects.Job job, @RequestHeader(name = "Hang", defaultValue = "") String hang) {
            Effects.Done done = transactions.execute(status -> {
                try {
                    Effects.Done made = effects.make(job.stubId());
                    hangIf(hang, "before-commit");
                    return made;
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
            });
            hangIf(hang, "after-commit");
            return done;
        }

        private static void hangIf(String wanted, String place) {
            if (wanted.equals(place)) {
                System.out.println("Hanging " + place);
                Forked.hangUntilKilled();
            }
        }
    }

    @Test
    void afterAKillTheRetryRunsOnlyIfNothingHadCommitted() {
        App survivor = APPS.on(Backend.POSTGRESQL);
        Stub uncommitted = Stub.plain();
        Stub committed = Stub.plain();
        try (Forked doomed = beside(survivor, Backend.POSTGRESQL).fork()) {
            Map.of("before-commit", uncommitted, "after-commit", committed).forEach((place, stub) -> {
                CompletableFuture<?> unused = survivor.keyed("/orders", stub)
                        .at(doomed.port())
                        .header("Hang", place)
                        .start();
                Machine.until(place, () -> doomed.process().output().contains("Hanging " + place));
            });
            doomed.process().kill();
        }

        assertThat(survivor.keyed("/orders", uncommitted).send().outcome()).isEqualTo("200");
        assertThat(survivor.keyed("/orders", committed).send().outcome()).isEqualTo("409 outcome-unknown");
        assertThat(List.of(survivor.rows(uncommitted), survivor.rows(committed)))
                .containsOnly(1);
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void aStalledWorkerCannotCommitAfterATakeover(Backend backend) throws IOException {
        App second = APPS.on(backend);
        Stub stub = Stub.blocking(run -> {});
        Http order = second.keyed("/orders", stub);
        try (FaultyLink link = linkToStore(backend);
                App first = through(link, second, backend).start()) {
            CompletableFuture<Http.Reply> stalled = order.at(first.port()).start();
            stub.awaitEntered();
            link.freeze(true);

            Http.Reply takenOver = order.send();
            link.freeze(false);
            stub.unblock();

            assertThat(takenOver.outcome()).isEqualTo("200");
            assertThat(stalled.join().outcome()).isEqualTo("409 in-progress");
            assertThat(order.at(first.port()).send().body()).isEqualTo(takenOver.body());
            assertThat(second.rows(stub)).isEqualTo(1);
        }
    }

    /** The stall comes after the claim was checked, so only the mark in the same transaction can stop a second run. */
    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    void aWorkerThatStallsInTheLastInstantBeforeItsCommitIsNotDoubled(Backend backend) throws IOException {
        App second = APPS.on(backend);
        try (FaultyLink link = linkToStore(backend);
                App first = through(link, second, backend).start()) {
            CountDownLatch frozen = new CountDownLatch(1);
            Stub stub = Stub.of(run -> {
                if (run == 1) {
                    TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                        @Override
                        public void beforeCompletion() {
                            link.freeze(true);
                            frozen.countDown();
                        }
                    });
                }
            });
            Http order = second.keyed("/orders", stub);
            CompletableFuture<Http.Reply> stalled = order.at(first.port()).start();
            Machine.until("the stall", () -> frozen.getCount() == 0);

            CompletableFuture<Http.Reply> repeat = order.start();
            // The lease must lapse on the database's own clock while the commit is held back.
            Machine.sleep(2 * LEASE_MILLIS);
            link.freeze(false);

            assertThat(List.of(stalled.join().outcome(), repeat.join().outcome()))
                    .containsOnlyOnce("200");
            assertThat(second.rows(stub)).isEqualTo(1);
        }
    }

    /** Redis cannot mark the record in the database's transaction, so nothing proves that none has committed. */
    @Test
    void onRedisALapsedLeaseLeavesTheKeyInDoubt() throws IOException {
        App second = APPS.on(Backend.REDIS);
        Stub stub = Stub.blocking(run -> {});
        Http order = second.keyed("/orders", stub);
        try (FaultyLink link = linkToStore(Backend.REDIS);
                App first = through(link, second, Backend.REDIS).start()) {
            CompletableFuture<Http.Reply> stalled = order.at(first.port()).start();
            stub.awaitEntered();
            link.freeze(true);

            Http.Reply repeat = order.send();
            link.freeze(false);
            stub.unblock();

            assertThat(repeat.outcome()).isEqualTo("409 outcome-unknown");
            assertThat(stalled.join().outcome()).isEqualTo("200");
            assertThat(second.rows(stub)).isEqualTo(1);
        }
    }

    private static Setup setup(Backend backend) {
        return backend.setup(Orders.class).set("idem.lease", LEASE_MILLIS + "ms");
    }

    /** Returns the set-up of another instance on the same store and database. */
    private static Setup beside(App app, Backend backend) {
        Setup setup = setup(backend);
        for (String name : List.of("idem.namespace", "spring.datasource.url")) {
            setup.set(name, app.context().getEnvironment().getRequiredProperty(name));
        }
        return setup;
    }

    /** Returns the same with the link between it and its store. A frozen link lets none of its renewals through. */
    private static Setup through(FaultyLink link, App app, Backend backend) {
        Setup setup = beside(app, backend);
        return backend == Backend.REDIS
                ? setup.redisAt(link.port())
                : setup.set(
                        "spring.datasource.url",
                        database(backend).through(link.port(), setup.get("spring.datasource.url")));
    }

    private static FaultyLink linkToStore(Backend backend) {
        return new FaultyLink(
                backend == Backend.REDIS
                        ? Servers.REDIS.get().port()
                        : database(backend).port());
    }

    private static Database database(Backend backend) {
        return (backend == Backend.MARIADB ? Servers.MARIADB : Servers.POSTGRESQL).get();
    }
}
