package dev.idem.engine;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.KeyInDoubt;
import dev.idem.store.MemoryStore;
import dev.idem.store.Store;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;

/** Runs random histories of one key through the engine, on a clock that the test moves, against a plain model. */
class StateMachineTest {

    private static final long LEASE = Duration.ofHours(1).toMillis();
    private static final long TTL = Duration.ofDays(1).toMillis();
    private static final long DOUBT = Duration.ofDays(30).toMillis();

    enum Step {
        CALL,
        CALL_WITH_OTHER_CONTENT,
        CALL_THAT_MAY_RERUN,
        RETURN,
        THROW_RETRYABLE,
        THROW,
        STALE_WORKER_RETURNS,
        PASS_HALF_A_LEASE,
        PASS_A_TTL,
        PASS_THE_DOUBT,
        SETTLE_AS_DONE,
        SETTLE_AS_NOT_DONE
    }

    @Property(seed = "5", tries = 300)
    void theEngineAnswersAsTheModelDoes(@ForAll @Size(max = 40) List<Step> history) {
        try (World world = new World()) {
            history.forEach(world::take);
            world.take(Step.CALL);
        }
    }

    private record Worker(int number, String content, Execution execution) {}

    /** Each worker has an engine of its own, as if in its own JVM, and never renews because leases are an hour. */
    private static final class World implements AutoCloseable {

        private final AtomicLong now = new AtomicLong(1);
        private final Store store = new MemoryStore(1 << 20, () -> Instant.ofEpochMilli(now.get()));
        private final List<Idem> instances = new ArrayList<>();
        private final Idem operator = instance();
        private final Deque<Worker> stale = new ArrayDeque<>();
        private int workers;

        // The model: no record if content is null, done if result is not, and otherwise held until leaseEnd.
        private String content;
        private String result;
        private Worker holder;
        private long leaseEnd;
        private long expiry;

        void take(Step step) {
            if (content != null && now.get() >= expiry) {
                forget();
            }
            switch (step) {
                case CALL -> call("a", false);
                case CALL_WITH_OTHER_CONTENT -> call("b", false);
                case CALL_THAT_MAY_RERUN -> call("a", true);
                case RETURN, THROW_RETRYABLE, THROW -> end(step);
                case STALE_WORKER_RETURNS -> returnStale();
                case PASS_HALF_A_LEASE -> now.addAndGet(LEASE / 2);
                case PASS_A_TTL -> now.addAndGet(TTL);
                case PASS_THE_DOUBT -> now.addAndGet(DOUBT);
                case SETTLE_AS_DONE, SETTLE_AS_NOT_DONE -> settle(step == Step.SETTLE_AS_DONE);
            }
        }

        private void call(String sent, boolean rerun) {
            String expected;
            if (content == null || (content.equals(sent) && rerun && inDoubt())) {
                expected = "runs";
            } else if (!content.equals(sent)) {
                expected = "key-reused";
            } else if (result != null) {
                expected = result.isEmpty() ? "duplicate" : result;
            } else {
                expected = inDoubt() ? "outcome-unknown" : "in-progress";
            }
            Policy policy = new Policy(
                    Duration.ofMillis(TTL), Duration.ZERO, false, List.of(IOException.class), List.of(), rerun);
            Call call = new Call(
                    "op",
                    Call.Kind.BUSINESS_KEY,
                    "key",
                    Caller.NONE,
                    new Digester().text(sent).finish(),
                    policy,
                    null);
            try {
                Admission admission = Engine.of(instance()).begin(call);
                assertThat(admission instanceof Admission.Replay replay ? new String(replay.result(), UTF_8) : "runs")
                        .isEqualTo(expected);
                if (admission instanceof Execution execution) {
                    forget();
                    holder = new Worker(++workers, sent, execution);
                    content = sent;
                    lapseAt(now.get() + LEASE);
                }
            } catch (IdemException refusal) {
                assertThat(refusal.code()).isEqualTo(expected);
            }
        }

        private void end(Step how) {
            Worker worker = holder;
            holder = null;
            if (worker == null) {
                return;
            }
            if (how == Step.RETURN) {
                done(worker.content, succeed(worker));
                return;
            }
            Exception failure = how == Step.THROW ? new TimeoutException() : new IOException();
            assertThatThrownBy(() -> worker.execution.run(new Task<>(
                            () -> {
                                throw failure;
                            },
                            null,
                            unused -> false)))
                    .isSameAs(failure);
            worker.execution.fail(null, false);
            if (how == Step.THROW) {
                lapseAt(now.get());
            } else {
                forget();
            }
        }

        /** It changes no one else's record, but fills an absent one so that the work is not done once more. */
        private void returnStale() {
            Worker worker = stale.poll();
            if (worker != null) {
                String late = succeed(worker);
                if (content == null) {
                    done(worker.content, late);
                }
            }
        }

        private void settle(boolean asDone) {
            List<KeyInDoubt> listed = operator.keysInDoubt(10);
            assertThat(listed).hasSize(inDoubt() ? 1 : 0);
            for (KeyInDoubt key : listed) {
                assertThat(asDone ? operator.settleAsDone(key) : operator.settleAsNotDone(key))
                        .isTrue();
                assertThat(operator.settleAsNotDone(key)).isFalse();
                String settled = content;
                forget();
                if (asDone) {
                    done(settled, "");
                }
            }
        }

        private static String succeed(Worker worker) {
            String value = "result " + worker.number;
            worker.execution.run(new Task<RuntimeException>(() -> value, null, unused -> false));
            worker.execution.succeed(value.getBytes(UTF_8));
            return value;
        }

        private boolean inDoubt() {
            return content != null && result == null && now.get() >= leaseEnd;
        }

        private void lapseAt(long time) {
            leaseEnd = time;
            expiry = time + DOUBT;
        }

        private void done(String of, String value) {
            content = of;
            result = value;
            expiry = now.get() + TTL;
        }

        private void forget() {
            if (holder != null) {
                stale.add(holder);
            }
            holder = null;
            content = null;
            result = null;
        }

        private Idem instance() {
            Idem idem =
                    Idem.builder("test", store).lease(Duration.ofMillis(LEASE)).build();
            instances.add(idem);
            return idem;
        }

        @Override
        public void close() {
            instances.forEach(Idem::close);
        }
    }
}
