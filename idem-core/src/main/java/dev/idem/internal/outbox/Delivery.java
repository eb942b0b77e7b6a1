package dev.idem.internal.outbox;

import dev.idem.internal.runtime.Settings;
import dev.idem.internal.support.Backoff;
import dev.idem.spi.CallContext;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import dev.idem.store.OutboxStore;
import dev.idem.store.OutboxStore.State;
import dev.idem.store.OutboxStore.Status;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/**
 * Gives one entry to its handler, and stores what became of it.
 *
 * <p>Design note. An entry whose lease has lapsed may be what killed its JVM. Each further delivery of it is therefore counted before
 * it begins. Once it has been in several crashes it runs apart from other such entries, so that those which only ran beside it
 * finish, and it alone reaches the limit.
 */
final class Delivery implements Runnable {

    private static final Logger LOG = System.getLogger(Delivery.class.getName());
    private static final Backoff PAUSES = new Backoff(Duration.ofSeconds(1), Duration.ofMinutes(10));
    private static final int CRASHES_TO_RUN_APART = 3;
    private static final int MAX_CRASHES = 5;
    /** During a deployment another instance may be able to read what this one cannot, so one failure is not enough. */
    private static final int MAX_FAILURES_TO_DECODE = 10;

    private static final String UNDECODABLE = "The payload does not decode: ";

    private final Held held;
    private final Lane lane;
    private final Dispatcher dispatcher;
    private final OutboxStore.Entry entry;
    private final Status status;
    private final Settings settings;

    Delivery(Held held) {
        this.held = held;
        this.lane = held.lane;
        this.dispatcher = lane.dispatcher;
        this.entry = held.entry;
        this.status = entry.status();
        this.settings = lane.context.settings();
    }

    @Override
    public void run() {
        boolean awaitsRemoval = false;
        try {
            awaitsRemoval = (status.state() == State.HANDLED || deliver()) && finish();
        } catch (RuntimeException | Error e) {
            dispatcher.warn(describe() + " will be delivered again when its lease has expired", e);
        } finally {
            if (!awaitsRemoval) {
                dispatcher.held.drop(held);
            }
        }
    }

    /** Returns whether the entry has been handled. */
    private boolean deliver() {
        if (held.straightFromCommit && !held.outbox().hasCommitted(entry)) {
            return false;
        }
        if (!dispatcher.isRunning() || !dispatcher.held.isSafeToBegin(held)) {
            giveBack(status, Duration.ZERO);
            return false;
        }
        if (status.crashes() >= MAX_CRASHES) {
            park(
                    status.failures(),
                    "Its instance has died " + MAX_CRASHES + " times in a row while it was being handled");
            return false;
        }
        if (status.crashes() < CRASHES_TO_RUN_APART) {
            return status.crashes() == 0 ? handle() : handleAfterCrash();
        }
        Runnable leave = dispatcher.runApart();
        if (leave == null) {
            giveBack(status, PAUSES.pause(0));
            return false;
        }
        try {
            return handleAfterCrash();
        } finally {
            leave.run();
        }
    }

    /** Its success is stored at once, since the entry that comes next may kill the JVM before this one is removed. */
    private boolean handleAfterCrash() {
        Status counted =
                new Status(State.PENDING, status.owner(), status.failures(), status.crashes() + 1, status.lastError());
        if (!held.outbox().update(entry, counted, lane.lease()) || !handle()) {
            return false;
        }
        held.outbox().update(entry, status.with(State.HANDLED, status.owner()), lane.lease());
        return true;
    }

    private boolean handle() {
        Envelope envelope;
        Object payload;
        try {
            envelope = Envelope.decode(
                    settings.cipher().decryptOrThrow(entry.header().id(), entry.payload()));
            payload = settings.values().decodeLasting(envelope.payload(), lane.handler.payloadType());
        } catch (IOException | RuntimeException e) {
            fail(
                    new IOException(UNDECODABLE + e.getMessage(), e),
                    status.failures() + 1 >= MAX_FAILURES_TO_DECODE
                            && status.lastError().contains(UNDECODABLE));
            return false;
        }
        HandlerAttempt attempt = new HandlerAttempt(held, envelope.caller());
        Runnable leave = new CallContext(envelope.caller(), attempt, null).enter();
        try {
            lane.handler.handle(payload, attempt);
            if (attempt.outcome() != TransactionOutcome.NONE && attempt.outcome() != TransactionOutcome.COMMITTED) {
                throw new IllegalStateException("The handler has returned, but its transaction has not committed");
            }
        } catch (Throwable failure) {
            if (attempt.outcome() != TransactionOutcome.COMMITTED) {
                fail(failure, false);
                return false;
            }
            LOG.log(Level.WARNING, describe() + " is handled, though its handler failed after the commit", failure);
        } finally {
            leave.run();
        }
        report("handled");
        return true;
    }

    /** Returns true if the entry stays held until it is removed with others. */
    private boolean finish() {
        Digest orderKey = entry.header().orderKey();
        if (orderKey == null) {
            dispatcher.held.removeSoon(held);
            return true;
        }
        lane.passTurn(held.place, orderKey, entry);
        return false;
    }

    private void fail(Throwable failure, boolean hopeless) {
        String error = Label.readable(failure.toString());
        long age = entry.ageMillis() + TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - held.takenAt);
        long left = Settings.millis(settings.outbox().giveUpAfter()) - age;
        dispatcher.warn(describe() + " has failed", failure);
        if (hopeless || left <= 0) {
            park(status.failures() + 1, error);
            return;
        }
        report("failed");
        giveBack(
                new Status(State.PENDING, OutboxStore.NO_OWNER, status.failures() + 1, 0, error),
                Duration.ofMillis(Math.min(PAUSES.pause(status.failures()).toMillis(), left)));
    }

    private void park(int failures, String error) {
        if (update(new Status(State.PARKED, OutboxStore.NO_OWNER, failures, 0, error), Duration.ZERO)) {
            LOG.log(
                    Level.ERROR,
                    () -> describe() + " is parked until an operator retries or discards it. Its last error: " + error);
            report("parked");
        }
    }

    private void giveBack(Status next, Duration pause) {
        if (update(next.with(State.PENDING, OutboxStore.NO_OWNER), pause)) {
            dispatcher.lookIn(pause);
        }
    }

    private boolean update(Status next, Duration pause) {
        return held.outbox().update(entry, next, pause.toMillis());
    }

    private void report(String outcome) {
        lane.context.observers().background("outbox", lane.name, outcome);
    }

    private String describe() {
        return "The entry " + entry.header().id() + " of the outbox '" + lane.name + "'";
    }
}
