package dev.idem.it.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Machine;
import dev.idem.spring.Idempotent;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;

/** Two instances whose clocks are two seconds apart, each with Spring's own scheduler. */
@Timeout(120)
class RealTimeJobTest {
    @Test
    @Tag("once")
    @Tag("patient")
    void eachTickHasOneRunAndAJobThatOnlyOneInstanceHasLosesNone() {
        runTwoInstances(Backend.H2);
    }

    @OnEachStore
    @Tag("soak")
    void theSameHoldsOnEachStore(Backend backend) {
        runTwoInstances(backend);
    }

    private static void runTwoInstances(Backend backend) {
        Setup setup = backend.setup(Jobs.class).withoutWeb();
        try (App first = setup.set("skew", "0s").start();
                App second = setup.set("skew", "2s").start()) {
            WatchedScheduler one = first.bean(WatchedScheduler.class);
            WatchedScheduler other = second.bean(WatchedScheduler.class);
            Machine.until(
                    "two ticks on both instances", () -> ticksOfBoth(one, other).size() >= 2);
            Machine.until(
                    "two firings of each lone job",
                    () -> Stream.of("aloneAtARate", "aloneWithADelay")
                            .allMatch(job -> one.firingsOf(job).size() >= 2));
            List<Instant> ticks = ticksOfBoth(one, other);

            assertThat(Stream.of(one, other)
                            .flatMap(scheduler -> scheduler.firingsOf("eachSecond").stream())
                            .filter(WatchedScheduler.Firing::ran)
                            .map(WatchedScheduler.Firing::tick))
                    .doesNotHaveDuplicates()
                    .containsAll(ticks);
            assertThat(one.firingsOf("aloneAtARate")).allMatch(WatchedScheduler.Firing::ran);
            assertThat(one.firingsOf("aloneWithADelay")).allMatch(WatchedScheduler.Firing::ran);
            assertThat(Stream.concat(one.errors.stream(), other.errors.stream()))
                    .extracting(Throwable::getMessage)
                    .containsExactly("Out of paper");
        }
    }

    private static List<Instant> ticksOfBoth(WatchedScheduler one, WatchedScheduler other) {
        List<Instant> others = other.firingsOf("eachSecond").stream()
                .map(WatchedScheduler.Firing::tick)
                .toList();
        return one.firingsOf("eachSecond").stream()
                .map(WatchedScheduler.Firing::tick)
                .filter(others::contains)
                .toList();
    }

    @EnableScheduling
    static class Jobs {
        @Autowired
        private WatchedScheduler scheduler;

        @Bean
        static WatchedScheduler watched(@Value("${skew}") Duration skew) {
            return new WatchedScheduler(skew);
        }

        /** It is the default, so the jobs run only if the scheduler that they name is kept. */
        @Bean
        static HandScheduler taskScheduler() {
            return new HandScheduler();
        }

        @Scheduled(cron = "* * * * * *", scheduler = "watched")
        @Idempotent
        public void eachSecond() {
            scheduler.noteRun();
        }

        @Scheduled(fixedRate = 500, scheduler = "watched")
        @Idempotent(name = "rate-${skew}")
        public void aloneAtARate() {
            scheduler.noteRun();
        }

        @Scheduled(fixedDelay = 500, scheduler = "watched")
        @Idempotent(name = "delay-${skew}")
        public void aloneWithADelay() {
            scheduler.noteRun();
        }

        @Scheduled(fixedRate = 1, timeUnit = TimeUnit.HOURS, scheduler = "watched")
        @Idempotent
        public void failing() {
            throw new IllegalStateException("Out of paper");
        }
    }
}
