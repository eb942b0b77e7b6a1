package dev.idem.it.jobs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Jobs whose store fails. */
@Tag("once")
@Timeout(120)
class JobFaultTest {
    private static final Instant TODAY = Instant.parse("2027-01-01T01:00:00Z");

    @Test
    void noFaultOfTheStoreOrOfARunDoublesATickOrStopsLaterOnes() throws Exception {
        Jobs.Script script = new Jobs.Script();
        int redis = Servers.REDIS.get().port();
        Setup setup = Backend.H2
                .setup(Jobs.Application.class)
                .withoutWeb()
                .bean("script", script)
                .with("redis")
                .set("idem.store", "redis")
                .set("idem.lease", "1s");
        try (FaultyLink link = new FaultyLink(redis);
                App other = setup.redisAt(redis).start();
                App faulty = setup.redisAt(link.port()).start()) {
            script.stub = Stub.plain();
            link.loseReplyTo("Jobs#daily");
            Throwable lost = catchThrowable(() -> JobTest.fire(faulty, "daily", TODAY));
            assertThat(script.stub.runs()).as("runs after a lost reply").isEqualTo(lost == null ? 1 : 0);
            JobTest.fire(other, "daily", TODAY);
            assertThat(script.stub.runs()).isLessThan(2);

            Stub hanging = Stub.blocking(run -> {});
            script.stub = hanging;
            CompletableFuture<?> overdue = CompletableFuture.runAsync(
                    () -> JobTest.fire(other, "hanging", TODAY), task -> new Thread(task).start());
            hanging.awaitEntered();
            Machine.until(
                    "a run after the max run time",
                    () -> JobTest.fire(faulty, "hanging", TODAY) && hanging.runs() == 2);
            assertThat(overdue).isNotDone();
            hanging.unblock();
            overdue.join();

            // An instance that is cut off in the middle of a run looks to the others as if it had crashed.
            Stub cutOff = Stub.blocking(run -> {});
            script.stub = cutOff;
            Machine.until(
                    "the store",
                    () -> catchThrowable(() -> faulty.bean(Jobs.class).inner()) == null);
            CompletableFuture<?> running = CompletableFuture.runAsync(
                    () -> JobTest.fire(faulty, "withAShortDelay", TODAY), task -> new Thread(task).start());
            cutOff.awaitEntered();
            link.down(true);
            Machine.until("a run elsewhere", () -> JobTest.fire(other, "withAShortDelay", TODAY) && cutOff.runs() == 2);

            script.stub = Stub.plain();
            Instant tomorrow = TODAY.plus(Duration.ofDays(1));
            assertThatThrownBy(() -> JobTest.fire(faulty, "daily", tomorrow))
                    .isInstanceOf(IdemException.StoreUnavailable.class);
            assertThat(script.stub.runs()).isZero();

            link.down(false);
            Machine.until(
                    "the store",
                    () -> catchThrowable(() -> faulty.bean(Jobs.class).inner()) == null);
            cutOff.unblock();
            running.join();
            JobTest.fire(faulty, "daily", tomorrow.plus(Duration.ofDays(1)));
            assertThat(script.stub.runs()).isEqualTo(1);
        }
    }
}
