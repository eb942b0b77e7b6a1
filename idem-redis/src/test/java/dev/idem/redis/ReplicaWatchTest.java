package dev.idem.redis;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Properties;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

class ReplicaWatchTest {
    private final Properties info = new Properties();
    private long nanos = Long.MAX_VALUE - 1;
    private boolean answers;
    private boolean down;
    private int waits;
    private final ReplicaWatch watch = new ReplicaWatch("", () -> info, this::sendWait, () -> nanos, Runnable::run);

    @Test
    void withoutInfoASilentReplicaIsWaitedForUntilAMinuteHasPassedAndAgainOnceItAnswers() {
        assertThat(replicasAfter(1)).isNotNull();
        assertThat(replicasAfter(59)).isNotNull();
        assertThat(replicasAfter(1)).isNull();

        answers = true;
        assertThat(replicasAfter(1)).isNotNull();
        answers = false;
        assertThat(replicasAfter(3600)).isNotNull();
    }

    @Test
    void aServerThatIsDownDoesNotCountAsOneWithoutAReplica() {
        down = true;

        assertThat(replicasAfter(1)).isNotNull();
        assertThat(replicasAfter(3600)).isNotNull();
    }

    @Test
    void theServerIsAskedAtMostOnceASecond() {
        replicasAfter(0);
        replicasAfter(1);
        replicasAfter(0);

        assertThat(waits).isEqualTo(1);
    }

    @Test
    void infoIsBelievedAtOnceWhetherThePrimaryOrTheReplicaGaveIt() {
        info.setProperty("connected_slaves", "1");
        info.setProperty("slave0", "ip=10.0.0.1,port=6379,state=wait_bgsave");
        assertThat(replicasAfter(1)).isNull();

        info.setProperty("slave0", "ip=10.0.0.1,port=6379,state=online");
        assertThat(replicasAfter(1)).contains("10.0.0.1");

        info.remove("slave0");
        info.setProperty("master_link_status", "up");
        assertThat(replicasAfter(1)).isNotNull();
        assertThat(waits).isZero();
    }

    private @Nullable String replicasAfter(int seconds) {
        nanos += TimeUnit.SECONDS.toNanos(seconds);
        return watch.replicas();
    }

    private boolean sendWait() {
        waits++;
        if (down) {
            throw new IllegalStateException("Connection refused");
        }
        return answers;
    }
}
