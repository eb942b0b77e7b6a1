package dev.idem;

import static java.util.Objects.requireNonNull;

import dev.idem.spi.CallContext;
import dev.idem.spi.RunningAttempt;
import dev.idem.spi.RunningSteps;
import dev.idem.spi.RunningSteps.Kind;
import java.lang.reflect.Type;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The steps of a guarded call whose effects are all in steps. When the call runs again, each finished step returns its stored
 * result and does nothing. The code between the steps does run again, so it must depend only on the arguments and on what the
 * steps return.
 *
 * <p>Steps run one at a time, outside any transaction, and each has a name of its own. The first run also gets each result as it
 * was stored. After a step has failed, the method may go on to other steps only if that failure is final: a 4xx, or an exception
 * that {@code keepOn} names. Each form with a {@link Type} is for a generic result, and that must be the type of {@code T}.
 */
public final class Steps {

    /** Work with no result. */
    @FunctionalInterface
    public interface Action<E extends Exception> {
        void run() throws E;
    }

    /** A request that carries the step's key, which has the form of a UUID and is the same in every run of one operation. */
    @FunctionalInterface
    public interface Request<T, E extends Exception> {
        @Nullable
        T send(String key) throws E;
    }

    /** A {@link Request} with no result. */
    @FunctionalInterface
    public interface Command<E extends Exception> {
        void send(String key) throws E;
    }

    private final RunningSteps steps;

    private Steps(RunningSteps steps) {
        this.steps = steps;
    }

    /**
     * Returns the steps of the innermost guarded call on this thread.
     *
     * @throws IllegalStateException unless that call has {@code effects = STEPS}
     */
    public static Steps current() {
        RunningAttempt attempt = CallContext.current().attempt();
        RunningSteps steps = attempt == null ? null : attempt.steps();
        if (steps == null) {
            throw new IllegalStateException(
                    attempt == null
                            ? "No guarded call is running on this thread. Steps need @Idempotent(effects = STEPS), on a method that is called from another bean."
                            : "The innermost guarded call has no steps. Give it effects = STEPS.");
        }
        return new Steps(steps);
    }

    /** Writes to the store's database exactly once, in a new transaction. Any exception rolls that back. */
    public <T, E extends Exception> T transaction(String name, Class<T> type, Work<T, E> work) throws E {
        return transaction(name, (Type) type, work);
    }

    public <T, E extends Exception> T transaction(String name, Type type, Work<T, E> work) throws E {
        return this.<T, E>run(name, Kind.TRANSACTION, type, key -> work.call(), null);
    }

    public <E extends Exception> void transaction(String name, Action<E> work) throws E {
        this.<Object, E>run(name, Kind.TRANSACTION, void.class, withoutResult(key -> work.run()), null);
    }

    /** Calls a receiver that honours keys. The request is sent again under the same key until it has an answer. */
    public <T, E extends Exception> T remote(String name, Class<T> type, Request<T, E> request) throws E {
        return remote(name, (Type) type, request);
    }

    public <T, E extends Exception> T remote(String name, Type type, Request<T, E> request) throws E {
        return this.<T, E>run(name, Kind.KEYED, type, request::send, null);
    }

    public <E extends Exception> void remote(String name, Command<E> request) throws E {
        this.<Object, E>run(name, Kind.KEYED, void.class, withoutResult(request::send), null);
    }

    /**
     * Calls a receiver that can be asked. Whenever the request may have been sent before, it is asked first.
     *
     * @param ask gives the result of the request with this key. If it is empty, the request is sent again, so it must throw
     *     while an earlier one may still take effect. An exception that {@code keepOn} names says that the request
     *     has failed for good.
     */
    public <T, E extends Exception> T remote(
            String name, Class<T> type, Request<T, E> request, Request<Optional<T>, E> ask) throws E {
        return remote(name, (Type) type, request, ask);
    }

    public <T, E extends Exception> T remote(String name, Type type, Request<T, E> request, Request<Optional<T>, E> ask)
            throws E {
        return this.<T, E>run(name, Kind.ASKED, type, request::send, ask::send);
    }

    /** The same with no result, where {@code wasDone} says whether the request with this key has taken effect. */
    public <E extends Exception> void remote(String name, Command<E> request, Request<Boolean, E> wasDone) throws E {
        this.<Object, E>run(
                name,
                Kind.ASKED,
                void.class,
                withoutResult(request::send),
                key -> Optional.of(requireNonNull(wasDone.send(key))).filter(done -> done));
    }

    /** Does work at most once. If its outcome is unknown, the operation is in doubt at this step. */
    public <T, E extends Exception> T once(String name, Class<T> type, Work<T, E> work) throws E {
        return once(name, (Type) type, work);
    }

    public <T, E extends Exception> T once(String name, Type type, Work<T, E> work) throws E {
        return this.<T, E>run(name, Kind.ONCE, type, key -> work.call(), null);
    }

    public <E extends Exception> void once(String name, Action<E> work) throws E {
        this.<Object, E>run(name, Kind.ONCE, void.class, withoutResult(key -> work.run()), null);
    }

    // The result was decoded as its type, and a checked exception is one that the work has thrown, now or in an earlier
    // run.
    @SuppressWarnings({"unchecked", "NullAway", "TypeParameterUnusedInFormals"})
    private <T, E extends Exception> T run(
            String name,
            Kind kind,
            Type type,
            RunningSteps.Body<Object> work,
            RunningSteps.@Nullable Body<Optional<?>> ask)
            throws E {
        try {
            return (T) steps.run(new RunningSteps.Step(name, kind, type, work, ask));
        } catch (Exception e) {
            throw (E) e;
        }
    }

    private static RunningSteps.Body<Object> withoutResult(Command<Exception> request) {
        return key -> {
            request.send(key);
            return null;
        };
    }
}
