package dev.idem.it.outbox;

import static dev.idem.it.outbox.Sender.job;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Backlog;
import dev.idem.internal.DefaultEngine;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Forked;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spring.OutboxHandler;
import dev.idem.test.Race;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The outbox when leases lapse, answers are lost, instances die and receivers are down. */
@Tag("soak")
@Timeout(120)
class OutboxFaultsTest {

    private static final long LEASE = 1_000;

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> withShortLease(backend, Receivers.class).set("idem.outbox.concurrency", 1));

    static class Crashing {
        @OutboxHandler("mixed")
        void mixed(String what) {
            if (what.equals("poison")) {
                Runtime.getRuntime().halt(1);
            }
        }

        @OutboxHandler("slow")
        void slow(String what) {
            Machine.sleep(700);
        }
    }

    static class Unreachable {
        record Message(int number, String text) {}

        final Set<Integer> received = ConcurrentHashMap.newKeySet();
        final AtomicInteger repeats = new AtomicInteger();
        final AtomicInteger calls = new AtomicInteger();
        final AtomicInteger mostCalls = new AtomicInteger();
        volatile boolean down = true;

        @OutboxHandler("webhook")
        void send(Message message) throws IOException {
            mostCalls.accumulateAndGet(calls.incrementAndGet(), Math::max);
            try {
                if (down) {
                    Machine.sleep(50);
                    throw new IOException("timed out");
                }
                repeats.addAndGet(received.add(message.number) ? 0 : 1);
            } finally {
                calls.decrementAndGet();
            }
        }
    }

    @Test
    void anEntryThatThisInstanceHasTakenAgainWhileItWasQueuedIsHandledOnce() {
        Sender sender = new Sender(APPS.on(Backend.POSTGRESQL));
        Stub first = sender.send("plain", Stub.blocking(run -> {}));
        first.awaitEntered();
        Stub queued = sender.send("plain", Stub.plain());
        Long last = sender.jdbc().queryForObject("SELECT MAX(seq) FROM idem_work", Long.class);
        Machine.until(
                "its lease to lapse and be taken",
                () -> sender.jdbc().update("UPDATE idem_work SET due_at = 0 WHERE seq = ? AND crashes = 0", last) == 0);
        Machine.sleep(2 * LEASE);

        first.unblock();
        sender.drain();

        assertThat(queued.runs()).isOne();
    }

    @Test
    void busyOrderKeysKeepNoOtherEntryWaitingUntilTheyEnd() {
        Sender sender = new Sender(APPS.on(Backend.POSTGRESQL));
        Stub busy = Stub.plain();
        sender.commit(outbox ->
                IntStream.range(0, 2_500).forEach(i -> outbox.add("plain", Sender.job(busy), "key " + i % 250)));
        Machine.until("the keys to fill the lane", () -> busy.runs() >= 300);
        AtomicInteger handledBefore = new AtomicInteger();

        Stub other = sender.send("plain", Stub.of(run -> handledBefore.set(busy.runs())));
        Machine.until("all to be handled", () -> busy.runs() == 2_500 && other.runs() == 1);
        sender.drain();

        assertThat(handledBefore).hasValueLessThan(1_500);
    }

    /** Each handler has one thread, so its second entry waits in the queue for as long as its first runs. */
    @OnEachDatabase
    void anInstanceThatStartsLeavesAloneWhatAnotherHasRunOrQueuedForLongerThanALease(Backend backend) {
        Setup setup = withShortLease(backend, Receivers.class).set("idem.outbox.concurrency", 1);
        try (Sender sender = new Sender(setup.start())) {
            List<String> names = List.of("plain", "transactional", "repeatable", "serializable");
            List<Stub> running = names.stream()
                    .map(name -> sender.send(name, Stub.blocking(run -> {})))
                    .toList();
            running.forEach(Stub::awaitEntered);
            List<Stub> queued =
                    names.stream().map(name -> sender.send(name, Stub.plain())).toList();

            try (Sender other = new Sender(setup.start())) {
                Machine.sleep(2 * LEASE);
                assertThat(queued).map(Stub::runs).containsOnly(0);
                running.forEach(Stub::unblock);
                other.drain();
            }

            assertThat(Stream.concat(running.stream(), queued.stream()))
                    .map(Stub::runs)
                    .containsOnly(1);
            assertThat(running).map(sender.app()::rows).containsExactly(0, 1, 1, 1);
        }
    }

    @OnEachDatabase
    void theEntriesOfATransactionThatOutlastsTheLeaseAreHandledOnce(Backend backend) {
        Sender sender = new Sender(APPS.on(backend));
        APPS.other(backend);
        List<Stub> stubs = Stream.generate(() -> Stub.of(run -> Machine.sleep(100)))
                .limit(5)
                .toList();

        sender.commit(outbox -> {
            stubs.forEach(stub -> outbox.add("plain", job(stub)));
            Machine.sleep(LEASE * 3 / 2);
        });
        sender.drain();

        assertThat(stubs).map(Stub::runs).containsOnly(1);
    }

    @ParameterizedTest
    @MethodSource("dev.idem.it.rig.Backend#databaseServers")
    void aLostAnswerToACommitNeitherLosesAnEntryNorRepeatsItsWrites(Backend backend) throws Exception {
        Database server = backend.server();
        Setup setup = withShortLease(backend, Receivers.class).set("idem.lease", "3s");
        try (FaultyLink link = new FaultyLink(server.port());
                Sender sender = new Sender(setup.set(
                                "spring.datasource.url",
                                server.through(link.port(), setup.get("spring.datasource.url"))
                                        // PostgreSQL's driver would otherwise send COMMIT as text only once on each
                                        // connection.
                                        + (backend == Backend.POSTGRESQL ? "?preferQueryMode=simple" : ""))
                        .start())) {
            Stub lostByHandler = sender.send("transactional", Stub.of(run -> link.loseReplyTo("COMMIT")), "key");
            Stub behind = sender.send("transactional", Stub.plain(), "key");
            sender.drain();
            Stub lostBySender = Stub.plain();
            assertThatThrownBy(() -> sender.commit(outbox -> {
                        outbox.add("transactional", job(lostBySender));
                        link.loseReplyTo("COMMIT");
                    }))
                    .isInstanceOf(RuntimeException.class);
            sender.drain();

            assertThat(List.of(lostByHandler, behind, lostBySender))
                    .allSatisfy(
                            stub -> assertThat(List.of(stub.runs(), sender.app().rows(stub)))
                                    .containsOnly(1));
        }
    }

    /** With one thread, the harmless entry of the same name has always just been handled when the JVM dies. */
    @Test
    void anEntryThatKillsItsJvmEachTimeIsParkedAndThoseBesideItFinish() {
        Setup setup = Backend.POSTGRESQL.setup().withoutWeb();
        try (Sender sender = new Sender(setup.start())) {
            sender.commit(outbox -> outbox.add("slow", "harmless"));
            for (String what : List.of("harmless", "poison", "harmless")) {
                Machine.sleep(2);
                sender.commit(outbox -> outbox.add("mixed", what));
            }
            setup.add(Crashing.class)
                    .set("spring.main.web-application-type", "servlet")
                    .set("idem.lease", LEASE + "ms")
                    .set("idem.outbox.concurrency", 1);

            int deaths = 0;
            while (deaths < 8 && diesBeforeNothingIsPending(setup, sender)) {
                deaths++;
            }

            assertThat(deaths).isEqualTo(5);
            assertThat(sender.awaitFailure().lastError()).contains("died 5 times");
            assertThat(sender.backlog().outbox())
                    .map(count -> count.name() + " " + count.parked())
                    .containsExactly("mixed 1");
        }
    }

    @ParameterizedTest
    @MethodSource("dev.idem.it.rig.Backend#databaseServers")
    void whileAReceiverIsDownItsBacklogStaysInTheDatabaseAndThenDrainsOnAFewThreads(Backend backend) {
        try (Sender sender = new Sender(backend.setup(Unreachable.class)
                .withoutWeb()
                .set("idem.outbox.concurrency", 4)
                .start())) {
            Unreachable receiver = sender.app().bean(Unreachable.class);
            ThreadPoolExecutor threads =
                    sender.app().bean(DefaultEngine.class).backlog().handlers().get("webhook");
            AtomicInteger numbers = new AtomicInteger();
            AtomicInteger mostQueued = new AtomicInteger();

            Race.of(4, thread -> {
                for (int i = 0; i < 500; i++) {
                    sender.commit(outbox -> Stream.generate(numbers::getAndIncrement)
                            .limit(5)
                            .forEach(number ->
                                    outbox.add("webhook", new Unreachable.Message(number, "x".repeat(1_000)))));
                    mostQueued.accumulateAndGet(threads.getQueue().size(), Math::max);
                }
                return thread;
            });
            assertThat(sender.backlog().outbox()).map(Backlog.Count::pending).containsExactly(10_000L);
            receiver.down = false;
            Machine.until("the backlog to drain", () -> {
                mostQueued.accumulateAndGet(threads.getQueue().size(), Math::max);
                return receiver.received.size() == 10_000;
            });
            sender.drain();

            assertThat(mostQueued).hasValueBetween(100, 600);
            assertThat(receiver.mostCalls).hasValue(4);
            assertThat(receiver.repeats).hasValue(0);
        }
    }

    private static boolean diesBeforeNothingIsPending(Setup setup, Sender sender) {
        Forked instance;
        try {
            instance = setup.fork();
        } catch (IllegalStateException e) {
            assertThat(e).hasMessageStartingWith("It ended at its start");
            return true;
        }
        try (instance) {
            Machine.until(
                    "the instance to die or finish",
                    () -> isDead(instance)
                            || sender.backlog().outbox().stream().allMatch(count -> count.pending() == 0));
            return isDead(instance);
        }
    }

    private static boolean isDead(Forked instance) {
        return ProcessHandle.of(instance.process().pid()).isEmpty();
    }

    private static Setup withShortLease(Backend backend, Class<?>... beans) {
        return backend.setup(beans).withoutWeb().set("idem.lease", LEASE + "ms");
    }
}
