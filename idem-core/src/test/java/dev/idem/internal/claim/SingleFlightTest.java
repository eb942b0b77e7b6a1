package dev.idem.internal.claim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.MemoryStore;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class SingleFlightTest {
    private static final RecordId KEY = new RecordId(new MemoryStore(), new Digest(1, 2));
    private static final long LONG = TimeUnit.MINUTES.toNanos(1);

    private final SingleFlight flights = new SingleFlight();
    private final SingleFlight.Flight leader = flights.create(KEY, 0);

    @BeforeEach
    void lead() {
        assertThat(leader.leadOrFindLeader()).isNull();
    }

    @Test
    void aKeyHasOneLeaderUntilItsFlightEnds() {
        assertThat(flights.create(KEY, 0).leadOrFindLeader()).isSameAs(leader);
        assertThat(flights.create(new RecordId(KEY.store(), new Digest(3, 4)), 0)
                        .leadOrFindLeader())
                .isNull();
        assertThat(flights.create(new RecordId(new MemoryStore(), KEY.id()), 0).leadOrFindLeader())
                .isNull();

        leader.end(null);

        assertThat(flights.create(KEY, 0).leadOrFindLeader()).isNull();
    }

    @Test
    void waitersGetWhatTheLeaderFoundAndOnlyItsFirstEndCounts() throws InterruptedException {
        leader.end(Found.Signal.NO_SUCH_TOKEN);
        leader.end(null);

        assertThat(leader.awaitEnd(0)).isTrue();
        assertThat(leader.awaitFirstPoll(0)).isTrue();
        assertThat(leader.lastFound()).isEqualTo(Found.Signal.NO_SUCH_TOKEN);
    }

    @Test
    void waitersFailWithALeaderThatFoundTheStoreDown() {
        leader.fail(new IdemException.StoreUnavailable("down", null));

        assertThatThrownBy(leader::lastFound).isInstanceOf(IdemException.StoreUnavailable.class);
    }

    @Test
    void waitersForALockLeadInTheOrderInWhichTheyCame() throws Exception {
        List<String> order = new CopyOnWriteArrayList<>();
        Thread first = queueUp(() -> order.add("first"));
        Thread second = queueUp(() -> order.add("second"));

        leader.end(null);
        first.join();
        second.join();

        assertThat(order).containsExactly("first", "second");
        assertThat(flights.create(KEY, 0).leadOrFindLeader()).isNull();
    }

    @Test
    void aWaiterWhoseTimeIsUpLeavesTheLine() throws InterruptedException {
        assertThat(flights.create(KEY, 0).leadInTurn(1, () -> {})).isFalse();

        leader.end(null);

        assertThat(flights.create(KEY, 0).leadOrFindLeader()).isNull();
    }

    private Thread queueUp(Runnable whenLeading) throws InterruptedException {
        CountDownLatch queued = new CountDownLatch(1);
        Thread thread = new Thread(new FutureTask<>(() -> {
            SingleFlight.Flight flight = flights.create(KEY, 0);
            if (flight.leadInTurn(LONG, queued::countDown)) {
                whenLeading.run();
                flight.end(null);
            }
            return null;
        }));
        thread.start();
        assertThat(queued.await(1, TimeUnit.MINUTES)).isTrue();
        return thread;
    }
}
