package dev.idem.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.redis.internal.ScriptCall;
import dev.idem.redis.internal.ScriptRunner;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class ReplicaProbeTest {
    // System.nanoTime() may start anywhere, and overflow.
    private final AtomicLong nanos = new AtomicLong(Long.MAX_VALUE - 1);
    private final ReplicaProbe probe = new ReplicaProbe(true, () -> "", nanos::get);

    @Test
    void theFirstClaimAsksUnlessWaitingForReplicasIsOff() {
        assertThat(probe.isDue()).isTrue();
        assertThat(new ReplicaProbe(false, () -> "", nanos::get).isDue()).isFalse();
    }

    @Test
    void afterANoClaimsStopAskingFor20Milliseconds() {
        probe.replicasFor(ScriptCall.YES);

        assertThat(isDueAfter(Duration.ofMillis(19))).isFalse();
        assertThat(isDueAfter(Duration.ofMillis(1))).isTrue();
    }

    @Test
    void forTenMinutesAfterAYesEveryClaimAsksEvenAfterANo() {
        probe.replicasFor(ScriptCall.YES_BUT_NO_INFO);
        nanos.addAndGet(Duration.ofMinutes(10).minusMillis(1).toNanos());
        probe.replicasFor(ScriptCall.YES);

        assertThat(probe.isDue()).isTrue();
        assertThat(isDueAfter(Duration.ofMillis(1))).isFalse();
    }

    @Test
    void anUnconfirmedClaimNamesEachReplicaThatIsOnlineOnce() {
        String info = """
                +ip=10.0.0.1,port=6379,state=online,offset=7,lag=0
                slave1:ip=10.0.0.2,port=6379,state=wait_bgsave,offset=0,lag=0
                slave2:ip=::1,port=6380,state=online
                +ip=10.0.0.1,port=6379,state=online""";

        assertThat(ReplicaProbe.unconfirmed(info, new ScriptRunner.Unconfirmed()))
                .hasMessageContaining("by the Redis replica 10.0.0.1:6379 or ::1:6380: WAIT timed out.");
    }

    private boolean isDueAfter(Duration time) {
        nanos.addAndGet(time.toNanos());
        return probe.isDue();
    }
}
