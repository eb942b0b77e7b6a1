package dev.idem.it.jobs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.boot.internal.actuator.IdemEndpoint;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Machine;
import dev.idem.test.Race;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Two instances of an application that has tenants. The tests fire the ticks, each test on days of its own. */
@Tag("wide")
@Timeout(120)
class JobTest {
    private static final Jobs.Script SCRIPT = new Jobs.Script();
    private static final AtomicInteger DAYS = new AtomicInteger();

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Jobs.Application.class)
            .withoutWeb()
            .bean("script", SCRIPT)
            .set("idem.tenant-header", "Tenant-Id"));

    @RegisterExtension
    final Output output = new Output();

    private final App first = APPS.on(Backend.H2);
    private final App second = APPS.other(Backend.H2);
    private final Instant today = Instant.parse("2027-01-01T01:00:00Z").plus(Duration.ofDays(DAYS.addAndGet(100)));
    private final Instant tomorrow = today.plus(Duration.ofDays(1));

    @Test
    void aCronJobChargesOnceADayOnTwoInstancesThroughAChangeOfTheClocks() {
        JdbcTemplate jdbc = first.bean(JdbcTemplate.class);
        jdbc.execute("CREATE TABLE invoice AS SELECT 0 AS late_fee, FALSE AS paid");

        for (String noon : List.of("2027-03-26T12:00:00Z", "2027-03-28T12:00:00Z", "2027-03-29T12:00:00Z")) {
            fireOnBoth("charge", Instant.parse(noon));
        }

        assertThat(jdbc.queryForObject("SELECT late_fee FROM invoice", Integer.class))
                .isEqualTo(3);
    }

    @Test
    void instancesThatRaceForEachTickRunItOnceAndLogNothing() {
        Stub stub = use(Stub.plain());
        for (int day = 0; day < 20; day++) {
            Instant after = today.plus(Duration.ofDays(day));
            Race.of(2, index -> fire(index == 0 ? first : second, "daily", after));
            assertThat(stub.runs()).isEqualTo(day + 1);
        }
        assertThat(output.toString()).doesNotContain("WARN", "ERROR");
    }

    @Test
    void aRunThatDoesNotEndIsNotRepeatedAndDoesNotHoldUpTheNextTick() {
        Stub stub = use(Stub.blocking(run -> {}));
        CompletableFuture<?> stuck = start(first, "daily", stub);

        fire(second, "daily", today);
        assertThat(stub.runs()).isEqualTo(1);
        fire(second, "daily", tomorrow);
        assertThat(stub.runs()).isEqualTo(2);

        stub.unblock();
        stuck.join();
    }

    @Test
    void aRunThatRollsBackIsNotRepeatedAndTheNextTickRuns() {
        RuntimeException failure = new IllegalStateException("Out of paper");
        Stub stub = use(Stub.of(Stub.failingOnce(failure)));

        assertThatThrownBy(() -> fire(first, "inTransaction", today)).isSameAs(failure);
        fire(second, "inTransaction", today);
        assertThat(stub.runs()).isEqualTo(1);
        assertThat(first.rows(stub)).isZero();

        fireOnBoth("inTransaction", tomorrow);
        assertThat(first.rows(stub)).isEqualTo(1);
    }

    @Test
    void aRunHasTheSameEffectsFailureAndEventsAsWithoutTheAnnotation() {
        List<Exception> endings =
                new ArrayList<>(List.of(new IllegalStateException("Unchecked"), new Exception("Checked")));
        endings.add(null);
        for (int i = 0; i < endings.size(); i++) {
            Instant after = today.plus(Duration.ofDays(i));
            assertThat(eventsOf("inTransaction", after, endings.get(i)))
                    .hasSizeGreaterThan(3)
                    .isEqualTo(eventsOf("unguardedInTransaction", after, endings.get(i)));
        }
    }

    @Test
    void aCallByOtherCodeAlwaysRunsAndTakesNoTick() throws Exception {
        Stub stub = use(Stub.plain());
        Jobs jobs = first.bean(Jobs.class);

        assertThat(jobs.daily()).isEqualTo(1);
        fireOnBoth("daily", today);
        assertThat(jobs.daily()).isEqualTo(3);
        jobs.disabled();
        assertThat(jobs.flux().blockLast()).isEqualTo(5);
        assertThat(stub.runs()).isEqualTo(5);
    }

    @Test
    void aCallFromInsideAJobIsOneByOtherCodeToo() {
        for (String outer : List.of("unguarded", "daily", "inTransaction")) {
            Stub stub = use(Stub.of(run -> {
                if (run == 1) {
                    first.bean(Jobs.class).daily();
                    first.bean(Jobs.class).daily();
                }
            }));
            fire(first, outer, today);
            assertThat(stub.runs()).as(outer).isEqualTo(3);
        }
    }

    @Test
    void eachScheduleOfAMethodHasItsOwnRuns() {
        Stub stub = use(Stub.plain());
        fire(first, "several", today);
        assertThat(stub.runs()).isEqualTo(4);
        fire(second, "several", today);
        assertThat(stub.runs()).isEqualTo(4);
    }

    @Test
    void twoBeansOfOneClassAreTwoJobs() {
        Stub stub = use(Stub.plain());
        fireOnBoth("export", today);
        assertThat(stub.runs()).isEqualTo(2);
    }

    @Test
    void theJobOfALazyBeanIsGuarded() {
        Stub stub = use(Stub.plain());
        first.bean(Jobs.LazyJob.class);
        second.bean(Jobs.LazyJob.class);
        fireOnBoth("lazy", today);
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void atAFixedRateInstancesThatStartedApartRunOnceInEachPeriodAndTakeOverFromEachOther() {
        Stub stub = use(Stub.plain());
        for (int period = 1; period <= 3; period++) {
            fireOnBoth("atARate", today);
            assertThat(stub.runs()).isEqualTo(period);
        }
        fire(second, "atARate", today);
        assertThat(stub.runs()).isEqualTo(4);
    }

    @Test
    void aFixedDelayHoldsOnAllInstancesAfterAFailedRunToo() {
        Stub stub = use(Stub.of(Stub.failingOnce(new IllegalStateException("Out of paper"))));
        assertThatThrownBy(() -> fire(first, "withALongDelay", today)).hasMessage("Out of paper");
        fire(second, "withALongDelay", today);
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void aFixedDelayBeginsWhenTheRunEnds() {
        Stub stub = use(Stub.blocking(run -> {}));
        CompletableFuture<?> running = start(first, "withAShortDelay", stub);
        Machine.sleep(300);
        fire(second, "withAShortDelay", today);
        assertThat(stub.runs()).isEqualTo(1);

        stub.unblock();
        running.join();
        Machine.until("the next run", () -> fire(second, "withAShortDelay", today) && stub.runs() == 2);
    }

    @Test
    void theEndpointSaysThatAJobRunsAtMostOnce() {
        assertThat(first.bean(IdemEndpoint.class)
                        .read(null, null, null, null, null)
                        .toString())
                .containsPattern("LateFees#charge\\(\\), keyedBy=tick, store=\\w+, promise=at-most-once");
    }

    @Test
    void asyncAndReactiveJobsRunOnceForEachTick() throws Exception {
        for (String method : List.of("async", "flux", "mono")) {
            Stub stub = use(Stub.plain());
            for (int day = 1; day <= 2; day++) {
                fireOnBoth(method, today.plus(Duration.ofDays(day)));
                int runs = day;
                Machine.until("the run", () -> stub.runs() >= runs);
                // The lock is free only when the run has ended.
                first.bean(Idem.class)
                        .lock("stock-report", "all")
                        .global()
                        .waitFor(Duration.ofSeconds(30))
                        .run(() -> {});
                assertThat(stub.runs()).as(method).isEqualTo(day);
            }
        }
    }

    @Test
    void aJobWhoseLockIsBusySkipsQuietlyButACallByOtherCodeIsRefused() throws Exception {
        Stub stub = use(Stub.plain());
        second.bean(Idem.class).lock("stock-report", "all").global().run(() -> {
            for (String method : List.of("lockedMono", "sendStockReport", "onlyLocked", "async")) {
                fire(first, method, today);
            }
            assertThatThrownBy(first.bean(Jobs.class)::onlyLocked).isInstanceOf(IdemException.Locked.class);
        });
        assertThat(SCRIPT.asyncFailures).isEmpty();
        assertThat(output.toString()).doesNotContain("WARN", "ERROR");
        assertThat(stub.runs()).isZero();

        fireOnBoth("sendStockReport", tomorrow);
        assertThat(stub.runs()).isEqualTo(1);
    }

    @Test
    void aRefusalFromInsideAJobReachesTheScheduler() throws Exception {
        use(Stub.of(run -> first.bean(Jobs.class).inner()));
        second.bean(Idem.class)
                .lock("inner", "all")
                .global()
                .run(() -> assertThatThrownBy(() -> fire(first, "sendStockReport", today))
                        .isInstanceOf(IdemException.Locked.class));

        IdemException duplicate = new IdemException.Duplicate("inner");
        use(Stub.of(Stub.failingOnce(duplicate)));
        assertThatThrownBy(() -> fire(first, "daily", today)).isSameAs(duplicate);
    }

    private List<String> eventsOf(String method, Instant after, Exception ending) {
        List<String> events = new ArrayList<>();
        Stub stub = use(Stub.of(run -> {
            events.add("ran on " + Thread.currentThread().getName());
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCompletion(int status) {
                    events.add("ended with " + status);
                }
            });
            if (ending != null) {
                throw ending;
            }
        }));
        events.add("threw " + catchThrowable(() -> fire(first, method, after)));
        events.add(first.rows(stub) + " rows");
        return events;
    }

    private static Stub use(Stub stub) {
        SCRIPT.stub = stub;
        return stub;
    }

    private CompletableFuture<?> start(App app, String method, Stub stub) {
        CompletableFuture<?> run =
                CompletableFuture.runAsync(() -> fire(app, method, today), task -> new Thread(task).start());
        stub.awaitEntered();
        return run;
    }

    private void fireOnBoth(String method, Instant after) {
        fire(first, method, after);
        fire(second, method, after);
    }

    static boolean fire(App app, String method, Instant after) {
        app.bean(HandScheduler.class).fire(method, after);
        return true;
    }
}
