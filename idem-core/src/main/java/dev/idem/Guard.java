package dev.idem;

import static dev.idem.SetupException.Kind.STEPS_SETUP;
import static dev.idem.SetupException.Kind.TRANSACTION_SETUP;
import static java.util.Objects.requireNonNull;

import dev.idem.internal.DefaultEngine;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.UnloadedParts;
import dev.idem.store.Digest;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One call under a business key, from {@link Idem#guard}. Set it up and run it on one thread. */
public final class Guard {

    private final DefaultEngine engine;
    private final String operation;
    private final String key;
    private Caller caller;
    private Digest content = Digest.NONE;
    private Duration ttl;
    private Duration waitFor;
    private @Nullable Object @Nullable [] compared;
    private UnloadedParts unloaded = UnloadedParts.NONE;
    private boolean reject;
    private boolean sharesResult;
    private Duration maxRunTime = Idem.FOREVER;
    private boolean rerun;
    private boolean global;
    private Policy.Effects effects = Policy.Effects.ANY;
    private List<Class<? extends Throwable>> retryOn = List.of();
    private List<Class<? extends Throwable>> keepOn = List.of();

    Guard(DefaultEngine engine, String operation, String key) {
        this.engine = engine;
        this.operation = operation;
        this.key = key;
        this.caller = engine.currentCaller();
        Policy defaults = engine.defaultPolicy();
        this.ttl = defaults.ttl();
        this.waitFor = defaults.waitFor();
    }

    /** Names the caller. In Spring Boot the default is the current one. */
    public Guard caller(Caller caller) {
        this.caller = caller;
        return this;
    }

    /** Gives what the call asks for, so that the same key with other content is refused. */
    public Guard content(@Nullable Object... values) {
        Digester digester = new Digester();
        for (Object value : values) {
            unloaded = unloaded.and(engine.values().digestInto(value, Object.class, IgnoredFields.NONE, digester));
        }
        this.content = digester.finish();
        this.compared = values.clone();
        return this;
    }

    /** Sets how long the result is kept. {@link Idem#FOREVER} is allowed. */
    public Guard ttl(Duration ttl) {
        this.ttl = ttl;
        return this;
    }

    /** Sets how long to wait for a running attempt. */
    public Guard waitFor(Duration waitFor) {
        this.waitFor = waitFor;
        return this;
    }

    /** Stops renewing the key after this time, so that it falls into doubt. The default is never. */
    public Guard maxRunTime(Duration maxRunTime) {
        this.maxRunTime = maxRunTime;
        return this;
    }

    /** Makes all tenants share the key, so that the call needs no tenant. */
    public Guard global() {
        this.global = true;
        return this;
    }

    /**
     * Says that each effect of the work is a write in a Spring transaction on this thread, so that the key is free if none
     * has committed.
     *
     * @throws SetupException outside Spring Boot, where Idem sees no transactions
     */
    public Guard effectsInTransactions() {
        if (!engine.seesTransactions()) {
            throw new SetupException(
                    TRANSACTION_SETUP,
                    "This Idem instance is not connected to Spring's"
                            + " transactions, so it cannot tell whether a transaction of " + operation
                            + " has committed.",
                    "Inject the Idem bean of the Spring Boot starter. Or list in"
                            + " retryOn the exceptions that mean that nothing happened.");
        }
        this.effects = Policy.Effects.TRANSACTIONS;
        return this;
    }

    /** Says that each effect of the work is in one of its {@link Steps}, so that a repeat resumes it where it has stopped. */
    public Guard effectsInSteps() {
        this.effects = Policy.Effects.STEPS;
        return this;
    }

    /** Gives the stored result to any caller. The default is to refuse all callers but the first as duplicates. */
    public Guard shared() {
        this.sharesResult = true;
        return this;
    }

    /** Refuses a repeat in place of giving it the stored result. */
    public Guard rejectDuplicates() {
        this.reject = true;
        return this;
    }

    /** Runs the work again when the key is in doubt. The default is to hold the key until it is settled. */
    public Guard rerunWhenInDoubt() {
        this.rerun = true;
        return this;
    }

    /** Adds an exception that shows that nothing happened, and so frees the key. */
    public Guard retryOn(Class<? extends Throwable> type) {
        this.retryOn = plus(retryOn, type);
        return this;
    }

    /** Adds an exception that is final: repeats are refused as duplicates. */
    public Guard keepOn(Class<? extends Throwable> type) {
        this.keepOn = plus(keepOn, type);
        return this;
    }

    /**
     * Runs work that has no result, once.
     *
     * @throws IdemException if the call is refused
     */
    public void run(Runnable work) {
        execute(
                void.class,
                () -> {
                    work.run();
                    return null;
                },
                null);
    }

    /**
     * Runs the work once, and gives repeats its result.
     *
     * @throws IdemException if the call is refused
     */
    public <T, E extends Exception> T call(Class<T> type, Work<T, E> work) throws E {
        return execute(type, work, null);
    }

    /** The same as {@link #call(Class, Work)} for a generic type, which must be the type of {@code T}. */
    public <T, E extends Exception> T call(Type type, Work<T, E> work) throws E {
        return execute(type, work, null);
    }

    /**
     * The same as {@link #call(Type, Work)}, with a way to find out what an earlier attempt did.
     *
     * @param recover asked when the key is in doubt (if empty, the work runs again) and when the work violates a unique
     *     index (if empty, the exception stands)
     */
    public <T, E extends Exception> T call(Type type, Work<T, E> work, Work<Optional<T>, E> recover) throws E {
        return execute(type, work, recover);
    }

    // The result is the work's own or was decoded as its type, so it is null only if the work returns null.
    @SuppressWarnings({"unchecked", "NullAway"})
    private <T, E extends Exception> T execute(Type type, Work<T, E> work, @Nullable Work<Optional<T>, E> recover)
            throws E {
        Policy.InDoubt inDoubt =
                recover != null ? Policy.InDoubt.RECOVER : rerun ? Policy.InDoubt.RERUN : Policy.InDoubt.HOLD;
        if (effects == Policy.Effects.STEPS && inDoubt != Policy.InDoubt.HOLD) {
            throw new SetupException(
                    STEPS_SETUP,
                    operation + " has steps, so it cannot also use recovery or be run again when its key is in doubt.",
                    "Keep the steps and remove the other option. A remote"
                            + " step can ask the other system what happened.");
        }
        List<Class<? extends Throwable>> sharedRetryOn = engine.defaultPolicy().sharedRetryOn();
        Policy policy = new Policy(
                ttl,
                waitFor,
                maxRunTime,
                reject,
                sharesResult,
                inDoubt,
                effects,
                Duration.ZERO,
                retryOn,
                keepOn,
                sharedRetryOn);
        Call call = new Call(operation, Call.Kind.BUSINESS_KEY, key, caller, content, policy, global, format1());
        Outcome outcome = engine.execute(List.of(call), new Task() {
            @Override
            public @Nullable Object work(List<Integer> newCalls) throws E {
                return work.call();
            }

            @Override
            public Reply replyToResult(@Nullable Object result, boolean committing) {
                return engine.values().encode(operation, result, type);
            }

            @Override
            public Optional<?> recover(int index) throws E {
                return requireNonNull(requireNonNull(recover).call());
            }
        });
        unloaded.callHasEnded();
        return (T)
                (outcome instanceof Outcome.Replayed replay
                        ? engine.values().decode(operation, replay.stored(), type)
                        : outcome.<E>get());
    }

    private Call.@Nullable Format1 format1() {
        @Nullable Object[] values = compared;
        if (values == null || !engine.values().digestsState()) {
            return null;
        }
        return new Call.Format1(operation, key, () -> {
            Digester digester = new Digester();
            for (Object value : values) {
                engine.values().digestAsFormat1(value, IgnoredFields.NONE, digester);
            }
            return digester.finish();
        });
    }

    private static <T> List<T> plus(List<T> list, T element) {
        return Stream.concat(list.stream(), Stream.of(element)).toList();
    }
}
