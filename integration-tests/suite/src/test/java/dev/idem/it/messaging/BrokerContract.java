package dev.idem.it.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.CallMonitor;
import dev.idem.it.rig.Drain;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Database;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import java.io.IOException;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.time.Duration;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.transaction.annotation.Transactional;

/**
 * What must hold on every broker, under its container's default error handling or a stricter one. Each has listeners
 * on four destinations: keyed (by business key, under a lock), plain (by the broker's id), held (with no transaction),
 * and shared (two listeners get each message).
 */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
abstract class BrokerContract {

    /** Long enough for any of the containers to use up its retries, if waiting counted as failing. */
    static final Duration A_WHILE = Duration.ofMillis(2500);

    @Retention(RetentionPolicy.RUNTIME)
    @DistributedLock(name = "stub", key = "#job.stubId")
    @Idempotent(name = "keyed", key = "#job.stubId")
    @Transactional
    @interface Keyed {}

    @Retention(RetentionPolicy.RUNTIME)
    @Idempotent(name = "held", key = "#job.stubId", whenInDoubt = Idempotent.WhenInDoubt.HOLD)
    @interface Holding {}

    App app;
    Setup setup;
    FaultyLink toStore;

    abstract Setup configure(Setup base) throws Exception;

    /** Sends a message with a new id. */
    abstract void send(String destination, Stub stub);

    /** Returns how to tell that the destination has no message left. Sentinels suit brokers that deliver in order. */
    Drain drain(String destination) {
        Drain sentinels = Drain.bySentinel(destination.equals("shared") ? 2 : 1, stub -> send(destination, stub));
        return () -> {
            sentinels.awaitDrained();
            // The last sentinel must commit before the next test, which may cut off the store.
            eventually(() -> !app.monitor().isAnAttemptRunning());
        };
    }

    Duration promptShutdown() {
        return Duration.ofSeconds(10);
    }

    @BeforeAll
    void start() throws Exception {
        Database server = Servers.POSTGRESQL.get();
        toStore = new FaultyLink(server.port());
        setup = configure(Backend.POSTGRESQL
                .setup(CallMonitor.class)
                .withoutWeb()
                .set("spring.datasource.url", server.through(toStore.port(), server.create()))
                .set("spring.datasource.hikari.connection-timeout", 250));
        app = setup.start();
    }

    @AfterAll
    void stop() throws IOException {
        app.close();
        toStore.close();
    }

    @Test
    void oneOrderUnderTwoIdsRunsOnceAndItsCopyIsCounted() {
        Stub stub = Stub.plain();
        int before = skipped();

        send("keyed", stub);
        send("keyed", stub);

        assertFinalRows("keyed", stub, 1);
        assertThat(stub.runs()).isEqualTo(1);
        assertThat(skipped()).isEqualTo(before + 1);
    }

    @Test
    void withoutAKeyEqualMessagesAreTwo() {
        Stub stub = Stub.plain();

        send("plain", stub);
        send("plain", stub);

        assertFinalRows("plain", stub, 2);
    }

    @Test
    void twoListenersOnOneStoreEachHandleAnEventOnce() {
        Stub stub = Stub.plain();
        int before = skipped();

        send("shared", stub);
        send("shared", stub);

        assertFinalRows("shared", stub, 2);
        assertThat(skipped()).isEqualTo(before + 2);
    }

    @Test
    void aMessageThatFailedRunsAgainAndTakesEffectOnce() {
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));

        send("plain", stub);

        assertFinalRows("plain", stub, 1);
        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void aCopyWaitsForTheFirstAndRunsWhenThatFails() {
        Stub stub = Stub.plain();

        app.transactions()
                .executeWithoutResult(
                        status -> app.bean(Idem.class).guard("keyed", stub.id()).run(() -> {
                            sendAndSeeItWait("keyed", stub);
                            status.setRollbackOnly();
                        }));

        assertFinalRows("keyed", stub, 1);
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void aMessageWaitsForItsLock() {
        Stub stub = Stub.plain();

        app.bean(Idem.class).lock("stub", stub.id()).run(() -> sendAndSeeItWait("keyed", stub));

        assertFinalRows("keyed", stub, 1);
    }

    @Test
    @Tag("once")
    @Tag("patient")
    void aMessageWaitsForTheStore() {
        Stub stub = Stub.plain();

        toStore.down(true);
        try {
            sendAndSeeItWait("plain", stub);
            // The length of the outage is what is tested. Each try also waits 250 ms for the pool, so allow more.
            Machine.sleep(1000);
        } finally {
            toStore.down(false);
        }

        assertFinalRows("plain", stub, 1);
    }

    @Test
    @org.junit.jupiter.api.Order(Integer.MAX_VALUE)
    void aMessageInDoubtOutlastsAPromptShutdownAndRunsOnceItIsSettled() {
        restartWithAMessageInDoubt("held");
    }

    void restartWithAMessageInDoubt(String destination) {
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
        int before = count("outcome-unknown");
        send(destination, stub);
        eventually(() -> count("outcome-unknown") > before + 1);
        await().during(A_WHILE).until(() -> stub.runs() == 1);

        // A slow shutdown is what is tested. The container still runs during this sleep, so a message that was handed
        // back too early would use up its deliveries.
        app.context().addApplicationListener((ApplicationListener<ApplicationEvent>)
                event -> Machine.sleep(event instanceof ContextClosedEvent ? 1500 : 0));
        long start = System.nanoTime();
        app.close();
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(promptShutdown());
        app = setup.start();
        Idem idem = app.bean(Idem.class);
        assertThat(idem.keysInDoubt(10))
                .filteredOn(key -> key.key().equals(stub.id()))
                .singleElement()
                .matches(idem::settleAsNotDone);

        drain(destination).assertFinalCount(stub::runs, 2);
    }

    /** Asserts how many rows the stub has written once the destination has no message left. */
    void assertFinalRows(String destination, Stub stub, int rows) {
        drain(destination).assertFinalCount(() -> app.rows(stub), rows);
    }

    void sendAndSeeItWait(String destination, Stub stub) {
        // From another thread, so that no transaction of the test's holds the message back.
        Race.of(1, i -> {
            send(destination, stub);
            return i;
        });
        await().during(A_WHILE).until(() -> stub.runs() == 0);
    }

    int skipped() {
        return count("replayed") + count("duplicate");
    }

    int count(String outcome) {
        return app.monitor().outcomes(outcome);
    }

    static void eventually(Callable<Boolean> condition) {
        await().atMost(Duration.ofSeconds(30))
                .pollInterval(Duration.ofMillis(30))
                .ignoreExceptions()
                .until(condition);
    }
}
