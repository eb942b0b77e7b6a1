package dev.idem.it.crash;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.KeyInDoubt;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.io.UncheckedIOException;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

/** Real JVMs that die, stall or tell the wrong time. */
@Tag("once")
class CrashTest {

    /** Does what the request's Fault header says, which is not part of its content. */
    @RestController
    static class Fragile {
        private final Effects effects;
        private final TransactionTemplate transactions;

        Fragile(Effects effects, TransactionTemplate transactions) {
            this.effects = effects;
            this.transactions = transactions;
        }

        @PostMapping("/own")
        @Idempotent
        @Transactional
        Effects.Done own(@RequestBody Effects.Job job, @RequestHeader(name = "Fault", defaultValue = "") String fault)
                throws Exception {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCompletion() {
                    dieIf(fault.equals("before-commit"));
                }

                @Override
                public void afterCommit() {
                    dieIf(fault.equals("after-commit"));
                }
            });
            return effects.make(job.stubId());
        }

        @PostMapping("/service")
        @Idempotent
        Effects.Done service(
                @RequestBody Effects.Job job, @RequestHeader(name = "Fault", defaultValue = "") String fault)
                throws Exception {
            Effects.Done done = effects.makeInTransaction(job.stubId());
            dieIf(fault.equals("after-commit"));
            return done;
        }

        @PostMapping("/rerun")
        @Idempotent(whenInDoubt = Idempotent.WhenInDoubt.RERUN)
        Effects.Done rerun(
                @RequestBody Effects.Job job, @RequestHeader(name = "Fault", defaultValue = "") String fault) {
            return transactions.execute(status -> {
                try {
                    Effects.Done done = effects.make(job.stubId());
                    if (fault.equals("pause")) {
                        Machine.run(List.of(
                                "sh",
                                "-c",
                                "kill -STOP " + ProcessHandle.current().pid()));
                    }
                    return done;
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
            });
        }

        @PostMapping("/clock")
        @Idempotent(ttl = "2s")
        String clock() {
            return System.currentTimeMillis() + " " + ZoneId.systemDefault();
        }

        private static void dieIf(boolean now) {
            if (now) {
                Runtime.getRuntime().halt(137);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRESQL", "MARIADB"})
    @Tag("patient")
    void withTheRecordInTheTransactionADeathOnEitherSideOfTheCommitLeavesOneRowAndARealAnswer(Backend backend) {
        Setup setup = backend.setup(Fragile.class);
        try (App survivor = setup.start()) {
            Map.of("before-commit", "200", "after-commit", "200 replayed").forEach((fault, outcome) -> {
                Stub stub = Stub.plain();
                Http order = survivor.keyed("/own", stub);
                die(setup, order, fault);

                Http.Reply retry = order.send();

                assertThat(retry.outcome()).isEqualTo(outcome);
                assertThat(survivor.bean(JdbcTemplate.class)
                                .queryForList("SELECT id FROM effect WHERE stub_id = ?", String.class, stub.id()))
                        .containsExactly(retry.field("id"));
            });
            assertThat(survivor.bean(Idem.class).keysInDoubt(10)).isEmpty();
        }
    }

    @ParameterizedTest
    @CsvSource({"REDIS, /own, before-commit, 0", "REDIS, /own, after-commit, 1", "POSTGRESQL, /service, after-commit, 1"
    })
    void elsewhereADeathLeavesTheKeyInDoubtUntilItIsSettled(Backend backend, String path, String fault, int rows) {
        Setup setup = backend.setup(Fragile.class).set("idem.lease", "1s");
        try (App survivor = setup.start()) {
            Stub stub = Stub.plain();
            Http order = survivor.keyed(path, stub);
            Idem idem = survivor.bean(Idem.class);
            die(setup, order, fault);

            assertThat(List.of(order.send().outcome(), order.send().outcome())).containsOnly("409 outcome-unknown");
            assertThat(survivor.rows(stub)).isEqualTo(rows);
            KeyInDoubt key = idem.keysInDoubt(10).get(0);
            assertThat(List.of(key.operation(), key.caller(), key.key()))
                    .containsExactly("POST " + path, "alice", stub.id());

            assertThat(rows == 1 ? idem.settleAsDone(key) : idem.settleAsNotDone(key))
                    .isTrue();
            assertThat(order.send().outcome()).isEqualTo(rows == 1 ? "409 duplicate" : "200");
            assertThat(survivor.rows(stub)).isEqualTo(1);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "MARIADB"})
    void aWorkerThatWasPausedAndReplacedGivesUpItsCommit(Backend backend) {
        Setup setup = backend.setup(Fragile.class).set("idem.lease", "1s");
        try (App second = setup.start();
                Forked first = setup.fork()) {
            Stub stub = Stub.plain();
            Http order = second.keyed("/rerun", stub);
            CompletableFuture<Http.Reply> paused =
                    order.at(first.port()).header("Fault", "pause").start();
            await().until(() -> !second.bean(Idem.class).keysInDoubt(1).isEmpty());

            Http.Reply takenOver = order.send();
            first.process().signal("CONT");

            assertThat(takenOver.outcome()).isEqualTo("200");
            assertThat(paused.join().outcome()).isEqualTo("409 in-progress");
            assertThat(order.at(first.port()).send().body()).isEqualTo(takenOver.body());
            assertThat(second.rows(stub)).isEqualTo(1);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "MARIADB"})
    @Tag("soak")
    void theOtherStoresAgreeOnTheExpiryToo(Backend backend) {
        instancesWithOtherClocksAndZonesAgreeOnTheExpiry(backend);
    }

    @ParameterizedTest
    @EnumSource(names = "POSTGRESQL")
    void instancesWithOtherClocksAndZonesAgreeOnTheExpiry(Backend backend) {
        Setup setup = backend.setup(Fragile.class);
        try (App here = setup.start();
                Forked ahead = setup.fork(
                        "env",
                        "TZ=Asia/Shanghai",
                        "FAKETIME_DONT_FAKE_MONOTONIC=0",
                        Machine.program("faketime"),
                        "-m",
                        "-f",
                        "+5m")) {
            Http request = here.keyed("/clock", Stub.plain());
            Http there = request.at(ahead.port());

            String[] told = there.send().body().split(" ", -1);
            assertThat(Long.parseLong(told[0]) - System.currentTimeMillis()).isBetween(290_000L, 300_000L);
            assertThat(told[1]).isEqualTo("Asia/Shanghai");
            assertThat(request.send().outcome()).isEqualTo("200 replayed");

            await().until(() -> request.send().outcome().equals("200"));
            assertThat(there.send().outcome()).isEqualTo("200 replayed");
            await().until(() -> there.send().outcome().equals("200"));
        }
    }

    private static void die(Setup setup, Http request, String fault) {
        try (Forked doomed = setup.fork()) {
            assertThatThrownBy(request.at(doomed.port()).header("Fault", fault)::send)
                    .isInstanceOf(UncheckedIOException.class);
        }
    }
}
