package dev.idem.spi;

import dev.idem.Caller;
import dev.idem.Work;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The work that no caller waits for: operations that are resumed, and the entries of the outbox. An adapter names what this
 * instance can run, and then starts it. Work of any other name is left to other instances.
 */
public interface Background {

    /**
     * An unfinished operation, as its first call stored it.
     *
     * @param claim the claim that has left it
     * @param arguments what {@link Task#storedArguments} gave
     */
    record Resumption(Claim claim, Caller caller, List<byte[]> arguments) {

        /** Returns the call for a task that {@linkplain Task#resumption has this}. Its record is found by the claim alone. */
        public Call call(String operation, Policy policy) {
            return new Call(operation, Call.Kind.BUSINESS_KEY, claim.label().key(), caller, Digest.NONE, policy, true);
        }
    }

    /** Makes the call of an operation again. */
    interface Resumable {
        void resume(Resumption resumption) throws Throwable;
    }

    /** Handles the outbox's entries of one name. */
    interface Handler {

        Type payloadType();

        /** Calls the application's code, with whatever advice is around it. If this returns, the entry is handled. */
        void handle(@Nullable Object payload, Delivery delivery) throws Throwable;
    }

    /** One delivery of one entry. */
    interface Delivery {

        Caller caller();

        /** Runs the handler's method. If that is inside a transaction on the entry's database, the entry ends with its commit. */
        @Nullable
        Object runMethod(Work<?, Throwable> method) throws Throwable;
    }

    /**
     * Says that operations with steps are going to use this store.
     *
     * @throws dev.idem.SetupException if it cannot keep them
     */
    void expectSteps(Store store);

    /** Throws a {@link dev.idem.SetupException} if the store cannot keep the operation, or it has a resumer already. */
    void resumeWith(String operation, Resumable resumable);

    /** Throws a {@link dev.idem.SetupException} if there can be no outbox, or the name has a handler already. */
    void handleWith(String name, Handler handler);

    /** Returns the store that keeps the outbox. Throws a {@link dev.idem.SetupException} if there is none. */
    Store outboxStore();

    void start();

    /** Takes no new work, gives back what has not begun, and waits for the rest. Returns false if time ran out. */
    boolean stop(Duration limit) throws InterruptedException;
}
