package dev.idem.it.rig;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import java.util.function.IntSupplier;

/**
 * Waits until nothing that a test has sent is still under way, so that a count read afterwards is final.
 *
 * <p>A test that only waits for a count to reach 1 also passes if a duplicate makes it 2 a moment later. Where work runs
 * in the background, assert the count with {@link #assertFinalCount}.
 */
@FunctionalInterface
public interface Drain {

    /** Returns when everything that was sent before this call has been handled, and will not be delivered again. */
    void awaitDrained();

    /** Waits until the count has reached the expected value and nothing is under way, and asserts that it is no higher. */
    default void assertFinalCount(IntSupplier count, int expected) {
        poll(Duration.ZERO, () -> count.getAsInt() >= expected);
        awaitDrained();
        assertThat(count.getAsInt()).as("the count once nothing is under way").isEqualTo(expected);
    }

    /** For work whose backlog can be read, such as a consumer group's lag. */
    static Drain until(Callable<Boolean> backlogIsEmpty) {
        return () -> poll(Duration.ZERO, backlogIsEmpty);
    }

    /** The last resort, for a backlog that can be read only in part. It must stay empty for the whole period. */
    static Drain untilQuietFor(Duration period, Callable<Boolean> backlogIsEmpty) {
        return () -> poll(period, backlogIsEmpty);
    }

    /**
     * For queues that each have one consumer, which handles messages in order. It sends a sentinel message and waits for
     * that to run. It does so twice, since a message that was handed back can be redelivered behind the first sentinel.
     *
     * @param listeners how many listeners receive each message that is sent
     */
    static Drain bySentinel(int listeners, Consumer<Stub> send) {
        return () -> {
            for (int round = 0; round < 2; round++) {
                Stub sentinel = Stub.plain();
                send.accept(sentinel);
                poll(Duration.ZERO, () -> sentinel.runs() >= listeners);
            }
        };
    }

    private static void poll(Duration holdsFor, Callable<Boolean> condition) {
        await().atMost(Duration.ofSeconds(30))
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(20))
                .during(holdsFor)
                .ignoreExceptions()
                .until(condition);
    }
}
