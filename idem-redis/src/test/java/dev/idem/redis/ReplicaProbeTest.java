package dev.idem.redis;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class ReplicaProbeTest {
    // System.nanoTime() may start anywhere, and overflow.
    private final AtomicLong nanos = new AtomicLong(Long.MAX_VALUE - 1);
    private final ReplicaProbe probe = new ReplicaProbe(true, nanos::get);

    @Test
    void theFirstClaimAsksUnlessWaitingForReplicasIsOff() {
        assertThat(probe.isDue()).isTrue();
        assertThat(new ReplicaProbe(false, nanos::get).isDue()).isFalse();
    }

    @Test
    void afterANoClaimsStopAskingFor20Milliseconds() {
        probe.record(false);

        assertThat(isDueAfter(Duration.ofMillis(19))).isFalse();
        assertThat(isDueAfter(Duration.ofMillis(1))).isTrue();
    }

    @Test
    void forTenMinutesAfterAYesEveryClaimAsksEvenAfterANo() {
        probe.record(true);
        nanos.addAndGet(Duration.ofMinutes(10).minusMillis(1).toNanos());
        probe.record(false);

        assertThat(probe.isDue()).isTrue();
        assertThat(isDueAfter(Duration.ofMillis(1))).isFalse();
    }

    private boolean isDueAfter(Duration time) {
        nanos.addAndGet(time.toNanos());
        return probe.isDue();
    }
}
