package dev.idem.spi;

import dev.idem.store.Label;
import dev.idem.store.Store;
import java.util.function.Consumer;

/** Is told what the engine does, on the thread that does it. What it throws is logged, and changes nothing. */
public interface Observer {
    Consumer<String> NO_TRACE = outcome -> {};

    /** What can happen to one key. */
    enum Event {
        REPLAYED,
        /** An attempt has left the key in doubt, or the engine or a repeat has found it so. */
        IN_DOUBT,
        LEASE_LOST
    }

    /** Is told that a call has arrived, and returns what is to be told its outcome. */
    default Consumer<String> trace(String operation) {
        return NO_TRACE;
    }

    /** The outcome is executed, replayed, or the code of a refusal. */
    default void outcome(String operation, String outcome) {}

    /**
     * Is told of each try at work that no caller waits for.
     *
     * @param kind resumption, whose outcome is returned or failed, or outbox, whose outcome is handled, failed or parked
     */
    default void background(String kind, String name, String outcome) {}

    /** Is told of each change that an operator makes: settle, settle-step, resume, abandon, forget, retry or discard. */
    default void operatorActed(String action) {}

    /** The command is claim, renew, step or finish. This may run on the event loop of the store's client, and must not block. */
    default void storeCalled(Store store, String command, long nanos) {}

    default void happened(Event event, Label label) {}

    /** Is told besides {@link #happened}, with a name from a limited set, as a meter needs. */
    default void leaseLost(String operation) {}
}
