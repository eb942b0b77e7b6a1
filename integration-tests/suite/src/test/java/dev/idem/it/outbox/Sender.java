package dev.idem.it.outbox;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Backlog;
import dev.idem.Idem;
import dev.idem.Outbox;
import dev.idem.internal.DefaultEngine;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Effects.Job;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.awaitility.Awaitility;
import org.springframework.jdbc.core.JdbcTemplate;

/** Adds entries to the outbox of one instance, and looks at what becomes of them. */
record Sender(App app) implements AutoCloseable {

    static Job job(Stub stub) {
        return new Job(stub.id());
    }

    Outbox outbox() {
        return app.bean(Outbox.class);
    }

    JdbcTemplate jdbc() {
        return app.bean(JdbcTemplate.class);
    }

    Backlog backlog() {
        return app.bean(Idem.class).backlog();
    }

    void commit(Consumer<Outbox> work) {
        Outbox outbox = outbox();
        app.transactions().executeWithoutResult(status -> work.accept(outbox));
    }

    Stub send(String name, Stub stub) {
        commit(outbox -> outbox.add(name, job(stub)));
        return stub;
    }

    Stub send(String name, Stub stub, String orderKey) {
        commit(outbox -> outbox.add(name, job(stub), orderKey));
        return stub;
    }

    /** Tries each entry that is not parked once, without waiting for its back-off. */
    void runDueWork() throws InterruptedException {
        assertThat(app.bean(DefaultEngine.class).backlog().runDueWork(Duration.ofSeconds(20)))
                .isTrue();
    }

    /** Returns the one entry that has failed, once it has. */
    Backlog.FailedEntry awaitFailure() {
        Machine.until("an entry to fail", () -> !backlog().failedEntries(2).isEmpty());
        List<Backlog.FailedEntry> failed = backlog().failedEntries(2);
        assertThat(failed).hasSize(1);
        return failed.get(0);
    }

    /** Makes the entries older than any time to give up, so that their next failure parks them. */
    void age() {
        jdbc().update("UPDATE idem_work SET created_at = 0 WHERE kind = 'O'");
    }

    /** Waits until the outbox is empty, after which nothing can be delivered again. */
    void drain() {
        Awaitility.await()
                .pollInterval(Duration.ofMillis(10))
                .atMost(Duration.ofSeconds(20))
                .untilAsserted(() -> assertThat(
                                jdbc().queryForList("SELECT name, state, failures, last_error FROM idem_work LIMIT 5"))
                        .isEmpty());
    }

    @Override
    public void close() {
        app.close();
    }
}
