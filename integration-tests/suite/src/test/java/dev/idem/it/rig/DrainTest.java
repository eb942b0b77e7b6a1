package dev.idem.it.rig;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A single thread stands in for a queue with one consumer. */
@Tag("once")
class DrainTest {

    private final ExecutorService consumer = Executors.newSingleThreadExecutor();

    @AfterEach
    void stopTheConsumer() {
        consumer.shutdownNow();
    }

    @Test
    void aDuplicateThatIsRedeliveredBehindTheFirstSentinelIsCounted() {
        // The first run ends only after the first sentinel was sent, and then puts its message back in the queue.
        Stub slow = Stub.blocking(run -> {});
        Future<?> unused = consumer.submit(() -> {
            Stub.run(slow.id());
            send(slow);
            return null;
        });
        Drain drain = Drain.bySentinel(1, sentinel -> {
            send(sentinel);
            slow.unblock();
        });
        slow.awaitEntered();
        assertThat(slow.runs()).isEqualTo(1);

        assertThatThrownBy(() -> drain.assertFinalCount(slow::runs, 1))
                .isInstanceOf(AssertionError.class)
                .hasMessageContaining("but was: 2");
    }

    private void send(Stub stub) {
        Future<?> unused = consumer.submit(() -> Stub.run(stub.id()));
    }
}
