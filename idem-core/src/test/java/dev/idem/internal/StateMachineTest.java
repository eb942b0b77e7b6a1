package dev.idem.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.TestEngine;
import dev.idem.internal.claim.Verdict;
import dev.idem.rig.Calls;
import dev.idem.rig.FaultyStore;
import dev.idem.rig.ManualClock;
import dev.idem.rig.ManualTransactions;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spi.Task;
import dev.idem.spi.content.Digester;
import dev.idem.spi.transaction.TransactionOutcome;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.Tuple;

/**
 * Runs random histories of two keys through the engine, on a clock that the test moves, against a plain model. They mix
 * single calls, batches, transactions and failing writes.
 */
class StateMachineTest {

    private static final long LEASE = Duration.ofHours(1).toMillis();
    private static final long TTL = Calls.TTL.toMillis();
    private static final long DOUBT = Duration.ofDays(30).toMillis();
    private static final List<String> KEYS = Calls.inClaimOrder("a", "b");

    enum Shape {
        /** One key, whose work goes on after the call. */
        FUTURE,
        /** One key, whose work is done in its caller's transaction, which stays open. */
        IN_TRANSACTION,
        /** Both keys, likewise. */
        BATCH
    }

    enum Fault {
        NONE,
        STORE_DOWN,
        /** The first write takes effect, and the store is down from before its answer. */
        ANSWER_LOST
    }

    sealed interface Event {}

    record Begin(Shape shape, String key, String content, boolean rerun) implements Event {}

    /** Ends the work, or its transaction, in the way that calls for the verdict. */
    record End(boolean oldest, Verdict verdict, Fault fault) implements Event {}

    record StoreComesBack() implements Event {}

    record Pass(long millis) implements Event {}

    record Settle(boolean asDone) implements Event {}

    @Provide
    Arbitrary<List<Event>> histories() {
        Arbitrary<Boolean> either = Arbitraries.of(false, true);
        Arbitrary<String> contents = Arbitraries.frequency(Tuple.of(5, "x"), Tuple.of(1, "y"));
        Arbitrary<Event> begins = Combinators.combine(
                        Arbitraries.of(Shape.class), Arbitraries.of(KEYS), contents, either)
                .as(Begin::new);
        Arbitrary<Event> ends = Combinators.combine(either, Arbitraries.of(Verdict.class), Arbitraries.of(Fault.class))
                .as(End::new);
        return Arbitraries.<Event>frequencyOf(
                        Tuple.of(6, begins),
                        Tuple.of(4, ends),
                        Tuple.of(2, Arbitraries.<Event>just(new StoreComesBack())),
                        Tuple.of(3, Arbitraries.of(LEASE / 2, LEASE, TTL, DOUBT).<Event>map(Pass::new)),
                        Tuple.of(1, either.<Event>map(Settle::new)))
                .list()
                .ofMinSize(10)
                .ofMaxSize(50);
    }

    @Property(seed = "5", tries = 400)
    void theEngineAnswersAsTheModelDoes(@ForAll("histories") List<Event> history) throws InterruptedException {
        World world = new World();
        for (Event event : history) {
            world.take(event);
        }
        for (String key : KEYS) {
            world.take(new Begin(Shape.FUTURE, key, "x", false));
        }
    }

    /** A record of the model. It is done if it has a result, and otherwise running until its lease ends. */
    private record Entry(Worker owner, String content, String result, long leaseEnd, long expiry) {}

    /** Each worker has an engine of its own, as if in its own JVM. Its clock hardly moves, so it never renews a lease. */
    private static final class Worker {

        final CompletableFuture<Object> future = new CompletableFuture<>();
        final List<String> keys = new ArrayList<>();
        final Begin call;
        final String result;
        final FaultyStore store;
        final TestEngine instance;
        final ManualTransactions transactions;
        Outcome outcome;
        Verdict verdict;

        Worker(Begin call, int number, Store shared) {
            this.call = call;
            this.result = call.shape == Shape.BATCH ? "" : "result " + number;
            this.store = new FaultyStore(shared);
            this.instance =
                    new TestEngine(Idem.builder("test", store).lease(Duration.ofMillis(LEASE)), new ManualClock());
            this.transactions = instance.transactions;
        }

        /** Returns the keys that the work was given, or else the stored result or the refusal's code. */
        String begin() {
            List<String> wanted = call.shape == Shape.BATCH ? KEYS : List.of(call.key);
            Policy policy = Calls.policy(call.rerun ? Policy.InDoubt.RERUN : Policy.InDoubt.HOLD, Duration.ZERO);
            List<Call> calls = wanted.stream()
                    .map(key ->
                            Calls.call(key, new Digester().text(call.content).finish(), policy))
                    .toList();
            Task.Mode mode = switch (call.shape) {
                case FUTURE -> Task.Mode.ASYNC;
                case IN_TRANSACTION -> Task.Mode.BLOCKING;
                case BATCH -> Task.Mode.BATCH;
            };
            if (call.shape != Shape.FUTURE) {
                transactions.begin();
            }
            outcome = instance.engine.execute(calls, Calls.task(mode, newCalls -> {
                newCalls.forEach(index -> keys.add(wanted.get(index)));
                return call.shape == Shape.FUTURE ? Task.Async.of(future) : result;
            }));
            if (outcome instanceof Outcome.Replayed replay) {
                return (String) instance.engine.values().decode("pay", replay.stored(), String.class);
            }
            return outcome instanceof Outcome.Refused refused
                    ? refused.refusal().code()
                    : keys.toString();
        }

        void endFuture() {
            Exception failure = switch (verdict) {
                case KEEP -> null;
                case FREE -> new IOException();
                case DOUBT -> new TimeoutException();
            };
            assertThat(failure == null ? future.complete(result) : future.completeExceptionally(failure))
                    .isTrue();
            assertThat(catchThrowable(outcome::get)).isSameAs(failure);
        }
    }

    private static final class World {

        private final AtomicLong now = new AtomicLong(1);
        private final Store store = new MemoryStore(1 << 20, () -> Instant.ofEpochMilli(now.get()));
        private final Idem operator = new TestEngine(Idem.builder("test", store), new ManualClock()).idem;
        private final List<Worker> all = new ArrayList<>();
        private final Deque<Worker> running = new ArrayDeque<>();
        private final Deque<Worker> cutOff = new ArrayDeque<>();
        private final Map<String, Entry> model = new HashMap<>();

        void take(Event event) throws InterruptedException {
            model.values().removeIf(entry -> now.get() >= entry.expiry);
            if (event instanceof Begin call) {
                begin(call);
            } else if (event instanceof End how && !running.isEmpty()) {
                end(how.oldest ? running.removeFirst() : running.removeLast(), how);
            } else if (event instanceof StoreComesBack && !cutOff.isEmpty()) {
                reconnect(cutOff.remove());
            } else if (event instanceof Pass time) {
                now.addAndGet(time.millis);
            } else if (event instanceof Settle settle) {
                settle(settle.asDone);
            }
        }

        private void begin(Begin call) {
            Worker worker = new Worker(call, all.size(), store);
            all.add(worker);
            String expected = call.shape == Shape.BATCH ? expectOfBatch(call) : expectOfOne(call);

            assertThat(worker.begin()).isEqualTo(expected);

            worker.keys.forEach(key -> model.put(key, runningUntil(worker, now.get() + LEASE)));
            if (!worker.keys.isEmpty()) {
                running.add(worker);
            }
        }

        private String expectOfOne(Begin call) {
            Entry entry = model.get(call.key);
            if (entry != null && !entry.content.equals(call.content)) {
                return "key-reused";
            }
            if (entry == null || (call.rerun && isInDoubt(entry))) {
                return List.of(call.key).toString();
            }
            if (entry.result != null) {
                return entry.result.isEmpty() ? "duplicate" : entry.result;
            }
            return isInDoubt(entry) ? "outcome-unknown" : "in-progress";
        }

        /** A batch gets all its new keys or none. Those that it had taken over before it was blocked go back into doubt. */
        private String expectOfBatch(Begin call) {
            List<String> fresh = new ArrayList<>();
            for (String key : KEYS) {
                Entry entry = model.get(key);
                if (entry == null || (call.rerun && isInDoubt(entry))) {
                    fresh.add(key);
                } else if (entry.result == null) {
                    Entry givenBack = new Entry(null, call.content, null, now.get(), now.get() + DOUBT);
                    fresh.forEach(taken -> model.replace(taken, givenBack));
                    return isInDoubt(entry) ? "outcome-unknown" : "in-progress";
                }
            }
            return fresh.toString();
        }

        private void end(Worker worker, End how) {
            worker.verdict = how.verdict;
            boolean future = worker.call.shape == Shape.FUTURE;
            if (how.fault == Fault.ANSWER_LOST && future) {
                worker.store.after = (write, claim) -> {
                    worker.store.before = FaultyStore.DOWN;
                    throw FaultyStore.down();
                };
                worker.keys.stream().filter(key -> holds(worker, key)).forEach(key -> write(worker, key));
            } else if (how.fault != Fault.NONE) {
                worker.store.before = FaultyStore.DOWN;
            }
            if (future) {
                worker.endFuture();
            } else {
                endTransaction(worker, how);
            }
            if (how.fault == Fault.NONE) {
                worker.keys.forEach(key -> write(worker, key));
            } else {
                cutOff.add(worker);
            }
            assertThat(worker.instance.admin.attemptsRunning()).isZero();
            assertThat(worker.instance.admin.leases().size()).isZero();
        }

        /** Where a repeat may take a key over, a worker commits only if the store confirms that it still has its keys. */
        private void endTransaction(Worker worker, End how) {
            if (how.verdict == Verdict.FREE) {
                worker.transactions.rollBack();
                return;
            }
            TransactionOutcome outcome =
                    how.verdict == Verdict.KEEP ? TransactionOutcome.COMMITTED : TransactionOutcome.UNKNOWN;
            boolean confirmed = how.fault == Fault.NONE && worker.keys.stream().allMatch(key -> holds(worker, key));
            if (worker.call.rerun && !confirmed) {
                assertThatThrownBy(() -> worker.transactions.commit(outcome)).isInstanceOf(IdemException.class);
                worker.verdict = Verdict.FREE;
            } else {
                worker.transactions.commit(outcome);
            }
        }

        private void reconnect(Worker worker) throws InterruptedException {
            worker.store.after = FaultyStore.NOTHING;
            worker.store.before = FaultyStore.NOTHING;
            assertThat(worker.instance.admin.drain(Duration.ofSeconds(10))).isTrue();
            worker.keys.forEach(key -> write(worker, key));
        }

        /** A worker changes no one else's record, but fills an absent one so that the work is not done once more. */
        private void write(Worker worker, String key) {
            Entry entry = model.get(key);
            if (entry != null && (!holds(worker, key) || entry.result != null)) {
                return;
            }
            switch (worker.verdict) {
                case KEEP -> model.put(key, new Entry(worker, worker.call.content, worker.result, 0, now.get() + TTL));
                case DOUBT -> model.put(key, runningUntil(worker, now.get()));
                case FREE -> model.remove(key);
            }
        }

        private void settle(boolean asDone) {
            List<KeyInDoubt> listed = operator.keysInDoubt(10);
            List<String> expected = KEYS.stream()
                    .filter(key -> model.containsKey(key) && isInDoubt(model.get(key)))
                    .toList();
            assertThat(listed).extracting(KeyInDoubt::key).containsExactlyInAnyOrderElementsOf(expected);
            for (KeyInDoubt key : listed) {
                assertThat(asDone ? operator.settleAsDone(key) : operator.settleAsNotDone(key))
                        .isTrue();
                assertThat(operator.settleAsNotDone(key)).isFalse();
                Entry settled = model.remove(key.key());
                if (asDone) {
                    model.put(key.key(), new Entry(null, settled.content, "", 0, now.get() + TTL));
                }
            }
        }

        private boolean holds(Worker worker, String key) {
            return model.containsKey(key) && worker.equals(model.get(key).owner);
        }

        private boolean isInDoubt(Entry entry) {
            return entry.result == null && now.get() >= entry.leaseEnd;
        }

        private static Entry runningUntil(Worker worker, long leaseEnd) {
            return new Entry(worker, worker.call.content, null, leaseEnd, leaseEnd + DOUBT);
        }
    }
}
