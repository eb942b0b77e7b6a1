package dev.idem;

import static java.util.Objects.requireNonNull;

import dev.idem.internal.DefaultEngine;
import dev.idem.internal.runtime.EngineExecutors;
import dev.idem.internal.runtime.ResultCipher;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Call;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spi.Framework;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import dev.idem.spi.ValueCodec;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The entry point without annotations. It is thread safe; make one and close it at shutdown. */
public final class Idem implements AutoCloseable {

    /** A time to live that never ends. */
    public static final Duration FOREVER = Policy.FOREVER;

    private final DefaultEngine engine;

    Idem(DefaultEngine engine) {
        this.engine = engine;
    }

    /**
     * Starts building an instance on a store.
     *
     * @param namespace keeps this application's keys apart from those of others in the store
     */
    public static Builder builder(String namespace, Store store) {
        return new Builder(namespace, store);
    }

    /**
     * Starts a call under a business key.
     *
     * @throws IdemException.KeyMissing if the key is null or blank
     */
    public Guard guard(String operation, @Nullable String key) {
        return new Guard(engine, operation, required(operation, key));
    }

    /**
     * Hands the work those items whose keys are new, in order and without repeats. It is not called if there is none. The
     * keys are recorded together, in this thread's transaction if the store is its database. Items are not compared.
     *
     * @throws IdemException if a key is blank, in doubt, or still held by another call after the time to wait
     */
    public <T> void forEachNew(
            String operation, List<T> items, Function<T, @Nullable String> key, Consumer<List<T>> work) {
        Caller caller = new Caller(null, engine.currentCaller().tenant());
        Policy policy = engine.defaultPolicy();
        List<Call> calls = items.stream()
                .map(item -> required(operation, key.apply(item)))
                .map(text -> new Call(operation, Call.Kind.BUSINESS_KEY, text, caller, Digest.NONE, policy, false))
                .toList();
        Task batch = new Task() {
            @Override
            public Mode mode() {
                return Mode.BATCH;
            }

            @Override
            public @Nullable Object work(List<Integer> newCalls) {
                work.accept(newCalls.stream().map(items::get).toList());
                return null;
            }
        };
        if (!calls.isEmpty()) {
            engine.execute(calls, batch).get();
        }
    }

    /**
     * Starts a call under a lock. Calls with the same name and key never overlap, on any instance.
     *
     * @throws IdemException.KeyMissing if the key is null or blank
     */
    public Locking lock(String name, @Nullable String key) {
        return lock(name, Collections.singleton(key));
    }

    /**
     * Starts a call under all of some locks, or none. They are taken in one fixed order, so calls cannot deadlock.
     *
     * @throws IdemException.KeyMissing if there is no key, or one is null or blank
     */
    public Locking lock(String name, Collection<? extends @Nullable String> keys) {
        if (keys.isEmpty() || keys.stream().anyMatch(key -> key == null || key.isBlank())) {
            throw new IdemException.KeyMissing("the key of the lock " + name);
        }
        return new Locking(engine, name, List.copyOf(keys));
    }

    /** The same as {@link #runAs(Caller, Work)}, for work that has no result. */
    public void runAs(Caller caller, Runnable work) {
        runAs(caller, () -> {
            work.run();
            return null;
        });
    }

    /**
     * Runs work for a caller and tenant that no request names, as a job does. Each guarded or locked call that the work
     * makes on this thread is theirs.
     */
    @SuppressWarnings("NullAway") // The result is the work's own.
    public <T, E extends Exception> T runAs(Caller caller, Work<T, E> work) throws E {
        return CallContext.runAs(requireNonNull(caller), work);
    }

    public TokenService tokens() {
        return engine.tokens();
    }

    /**
     * Returns the outbox, and makes its table if that is allowed.
     *
     * @throws SetupException if there is no database store to keep it
     */
    public Outbox outbox() {
        return engine.outbox();
    }

    /** Returns the operator's view of the unfinished operations and of the outbox. */
    public Backlog backlog() {
        return new Backlog(engine);
    }

    /** Lists up to {@code limit} keys in doubt. Of each store, the newest come first. */
    public List<KeyInDoubt> keysInDoubt(int limit) {
        return engine.admin().keysInDoubt(limit).stream().map(KeyInDoubt::new).toList();
    }

    /**
     * Records that the work took effect. Repeats are refused as duplicates.
     *
     * @return false if the key is no longer in the doubt that was listed
     */
    public boolean settleAsDone(KeyInDoubt key) {
        return engine.admin().settle(key.found, true);
    }

    /**
     * Records that the work had no effect and that its worker is gone. The next repeat runs. Of an operation with steps,
     * this speaks of the open step alone, and the finished ones stay finished.
     *
     * @return false if the key is no longer in the doubt that was listed
     */
    public boolean settleAsNotDone(KeyInDoubt key) {
        return engine.admin().settle(key.found, false);
    }

    /** Returns the engine, for code that adapts Idem to a new kind of call. */
    public Engine engine() {
        return engine;
    }

    /** Returns this instance as it runs in a framework. The two share their stores and threads, and closing one closes both. */
    public Idem within(Framework framework) {
        return new Idem(engine.within(framework));
    }

    /** Waits for the results that are on their way to a store, and stops renewing leases and purging. The stores stay open. */
    @Override
    public void close() {
        engine.close();
    }

    private static String required(String operation, @Nullable String key) {
        if (key == null || key.isBlank()) {
            throw new IdemException.KeyMissing("the key of " + operation);
        }
        return key;
    }

    /** The settings of an {@link Idem}. */
    public static final class Builder {

        private final String namespace;
        private final Store store;
        private Store tokenStore;
        private Store lockStore;
        private @Nullable Codec codec;
        private Supplier<Caller> callers = () -> Caller.NONE;
        private Duration ttl = Duration.ofHours(24);
        private Duration waitFor = Duration.ofSeconds(5);
        private Duration lease = Duration.ofSeconds(30);
        private Duration tokenTtl = Duration.ofMinutes(30);
        private Duration purgeInterval = Duration.ofMinutes(1);
        private Duration longRunningAfter = Duration.ofHours(1);
        private boolean tenantRequired;
        private List<Class<? extends Throwable>> retryOn = List.of();
        private int maxResultSize = 1 << 20;
        private int maxWaiters = 100;
        private int maxTotalWaiters = 1_000;
        private int maxUnconfirmed;
        private boolean format1Keys = true;
        private List<byte[]> encryptionKeys = List.of();
        private Duration stepKeyLife = Duration.ofHours(23);
        private Supplier<Store> outboxStore;
        private Duration outboxGiveUpAfter = Duration.ofDays(3);
        private int outboxConcurrency = 8;

        private Builder(String namespace, Store store) {
            this.namespace = namespace;
            this.store = store;
            this.tokenStore = store;
            this.lockStore = store;
            this.outboxStore = () -> store;
        }

        /** Sets where tokens live. The default is the main store. */
        public Builder tokenStore(Store tokenStore) {
            this.tokenStore = tokenStore;
            return this;
        }

        /** Sets where locks live. The default is the main store. */
        public Builder lockStore(Store lockStore) {
            this.lockStore = lockStore;
            return this;
        }

        /** Sets how results are stored. The default handles strings only. */
        public Builder codec(Codec codec) {
            this.codec = codec;
            return this;
        }

        /** Sets who is calling when a call does not say. The default is {@link Caller#NONE}. */
        public Builder callers(Supplier<Caller> callers) {
            this.callers = callers;
            return this;
        }

        /** Refuses every call whose tenant is unknown, unless it is global. The default is to need no tenant. */
        public Builder requireTenants() {
            this.tenantRequired = true;
            return this;
        }

        /** Sets how long work may hold a key or lock before it is logged and listed. The default is one hour. */
        public Builder longRunningAfter(Duration longRunningAfter) {
            this.longRunningAfter = longRunningAfter;
            return this;
        }

        /** Sets how long a finished record is kept. The default is 24 hours. */
        public Builder ttl(Duration ttl) {
            this.ttl = ttl;
            return this;
        }

        /** Sets how long a repeat waits for a running attempt. The default is 5 seconds. */
        public Builder waitFor(Duration waitFor) {
            this.waitFor = waitFor;
            return this;
        }

        /** Sets how long after its worker vanishes a key is in doubt. The default is 30 seconds. */
        public Builder lease(Duration lease) {
            this.lease = lease;
            return this;
        }

        /** Sets how long an unspent token is good. The default is 30 minutes. */
        public Builder tokenTtl(Duration tokenTtl) {
            this.tokenTtl = tokenTtl;
            return this;
        }

        /** Sets the pause between purges of expired records. The default is one minute. */
        public Builder purgeInterval(Duration purgeInterval) {
            this.purgeInterval = purgeInterval;
            return this;
        }

        /** Sets the exceptions that free any key, unless a transaction of its work has committed. The default is none. */
        public Builder retryOn(List<Class<? extends Throwable>> retryOn) {
            this.retryOn = List.copyOf(retryOn);
            return this;
        }

        /** Sets the size in bytes above which a result is not stored. The default is 1 MiB. */
        public Builder maxResultSize(int bytes) {
            this.maxResultSize = bytes;
            return this;
        }

        /** Sets how many repeats may wait on one key in this JVM. The default is 100. */
        public Builder maxWaiters(int maxWaiters) {
            this.maxWaiters = maxWaiters;
            return this;
        }

        /** Sets how many calls may wait on all keys and locks together in this JVM. The default is 1,000. */
        public Builder maxTotalWaiters(int maxTotalWaiters) {
            this.maxTotalWaiters = maxTotalWaiters;
            return this;
        }

        /**
         * Sets how many results may be on their way to the store after their callers have returned. Further callers wait for
         * the store. The default is 0. With more, close this instance before its stores, and before the JVM ends.
         */
        public Builder maxUnconfirmed(int maxUnconfirmed) {
            this.maxUnconfirmed = maxUnconfirmed;
            return this;
        }

        /**
         * Sets whether a call whose id was another in storage format 1 also holds that id, which costs a round trip. The
         * default is true. Turn it off once no instance writes format 1 and its records have expired.
         */
        public Builder format1Keys(boolean format1Keys) {
            this.format1Keys = format1Keys;
            return this;
        }

        /** Encrypts results under the first key, and reads those under any. Each is 32 bytes. The default is none. */
        public Builder encryptionKeys(List<byte[]> keys) {
            this.encryptionKeys = List.copyOf(keys);
            return this;
        }

        /** Sets for how long a receiver is trusted to remember the key of a remote step. The default is 23 hours. */
        public Builder stepKeyLife(Duration stepKeyLife) {
            this.stepKeyLife = stepKeyLife;
            return this;
        }

        /** Sets the database store that keeps the outbox. It is asked for when the outbox is first used. The default is the main store. */
        public Builder outboxStore(Supplier<Store> outboxStore) {
            this.outboxStore = outboxStore;
            return this;
        }

        /** Sets the age at which an entry of the outbox is parked if it fails. The default is 3 days. */
        public Builder outboxGiveUpAfter(Duration outboxGiveUpAfter) {
            this.outboxGiveUpAfter = outboxGiveUpAfter;
            return this;
        }

        /** Sets how many entries of one name this instance handles at once. The default is 8. */
        public Builder outboxConcurrency(int outboxConcurrency) {
            this.outboxConcurrency = outboxConcurrency;
            return this;
        }

        /**
         * Builds the instance and starts its background threads.
         *
         * @throws SetupException if a setting is out of range
         */
        public Idem build() {
            EngineExecutors executors = new EngineExecutors();
            return new Idem(DefaultEngine.start(settings(), executors, executors));
        }

        Settings settings() {
            return new Settings(
                    namespace,
                    store,
                    tokenStore,
                    lockStore,
                    new ValueCodec(codec, maxResultSize),
                    callers,
                    tenantRequired,
                    new Policy(
                            ttl,
                            waitFor,
                            FOREVER,
                            false,
                            false,
                            Policy.InDoubt.HOLD,
                            Policy.Effects.ANY,
                            Duration.ZERO,
                            List.of(),
                            List.of(),
                            retryOn),
                    lease,
                    tokenTtl,
                    purgeInterval,
                    longRunningAfter,
                    maxResultSize,
                    maxWaiters,
                    maxTotalWaiters,
                    maxUnconfirmed,
                    format1Keys,
                    new ResultCipher(encryptionKeys),
                    stepKeyLife,
                    new Settings.Outbox(outboxStore, outboxGiveUpAfter, outboxConcurrency));
        }
    }
}
