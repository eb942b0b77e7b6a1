package dev.idem.it.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Machine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.annotation.Bean;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.scheduling.annotation.SchedulingConfigurer;
import org.springframework.scheduling.concurrent.SimpleAsyncTaskScheduler;
import org.springframework.scheduling.config.ScheduledTask;
import org.springframework.scheduling.config.ScheduledTaskHolder;
import org.springframework.scheduling.config.ScheduledTaskRegistrar;
import org.springframework.scheduling.config.TaskExecutionOutcome.Status;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Jobs under each kind of scheduler, and set-ups that cannot be guarded. */
@Timeout(120)
class JobSetupTest {
    private static final Instant TODAY = Instant.parse("2027-01-01T01:00:00Z");

    @Test
    @Tag("wide")
    void aJobThatCannotBeGuardedStopsTheStartUp() {
        assertThat(setup(OneTime.class).startupFailure()).hasMessageContaining("no tick in common");
        assertThat(setup(WithTtl.class).startupFailure()).hasMessageContaining("ttl would have no effect");
        assertThat(setup(Handler.class).startupFailure()).hasMessageContaining("both a request handler and a job");
        assertThat(setup(Circular.class)
                        .set("spring.main.allow-circular-references", true)
                        .startupFailure())
                .hasMessageContaining("without its proxy");
    }

    @Test
    void aSchedulerThatTheLastConfigurerSetsIsGuarded() {
        assertOneRunForTwoFirings(setup(LateConfigurer.class, Yearly.class));
    }

    @Test
    @Tag("wide")
    void aJobWhoseBeanAPostProcessorNeedsIsGuarded() {
        assertOneRunForTwoFirings(setup(OwnScheduler.class, Yearly.class, EagerPostProcessor.class));
    }

    @Test
    void eachKindOfJobRunsOnceUnderASchedulerThatHasAThreadForEachRun() {
        assertEachTwinJobRunsOnce(setup(Twins.class));
    }

    @Test
    @Tag("soak")
    void eachKindOfJobRunsOnceBehindARoutingDataSource() {
        assertEachTwinJobRunsOnce(
                Backend.H2.setup(Scheduling.class, Twins.class).withoutWeb().withDynamicDataSource());
    }

    private static void assertOneRunForTwoFirings(Setup setup) {
        try (App app = setup.start()) {
            app.bean(OwnScheduler.class).scheduler.fire("run", TODAY);
            app.bean(OwnScheduler.class).scheduler.fire("run", TODAY);
            assertThat(app.bean(Yearly.class).runs()).isEqualTo(1);
        }
    }

    private static void assertEachTwinJobRunsOnce(Setup setup) {
        try (App app = setup.start()) {
            Set<ScheduledTask> tasks = app.bean(ScheduledTaskHolder.class).getScheduledTasks();
            assertThat(tasks).hasSize(10);
            Machine.until(
                    "the end of all runs",
                    () -> tasks.stream()
                            .allMatch(task ->
                                    task.getTask().getLastExecutionOutcome().status() == Status.SUCCESS));
            assertThat(app.bean(Twins.class).runs)
                    .containsExactlyInAnyOrder("cron", "rate", "delay", "keyed", "locked", "locked");
        }
    }

    private static Setup setup(Class<?>... beans) {
        return new Setup(beans).add(Scheduling.class).withoutWeb().set("idem.store", "memory");
    }

    @EnableScheduling
    static class Scheduling {}

    static class OneTime {
        @Scheduled(initialDelay = 1000)
        @Idempotent
        public void run() {}
    }

    static class WithTtl {
        @Scheduled(cron = "@yearly")
        @Idempotent(name = "yearly", ttl = "1d")
        public void run() {}
    }

    @RestController
    static class Handler {
        @PostMapping("/run")
        @Scheduled(cron = "@yearly")
        @Idempotent
        public void run() {}
    }

    static class Yearly {
        private int runs;

        @Scheduled(cron = "@yearly")
        @Idempotent
        public void run() {
            runs++;
        }

        public int runs() {
            return runs;
        }
    }

    static class Circular extends Yearly {
        @Autowired
        Circular self;
    }

    static class OwnScheduler implements SchedulingConfigurer {
        final HandScheduler scheduler = new HandScheduler();

        @Override
        public void configureTasks(ScheduledTaskRegistrar tasks) {
            tasks.setScheduler(scheduler);
        }
    }

    /** It registers a configurer after all auto-configurations, where that of another starter may stand. */
    static class LateConfigurer {
        @Bean
        static BeanDefinitionRegistryPostProcessor registersConfigurer() {
            return registry -> registry.registerBeanDefinition("late", new RootBeanDefinition(OwnScheduler.class));
        }
    }

    static class EagerPostProcessor implements BeanPostProcessor {
        EagerPostProcessor(Yearly needed) {}
    }

    /** Two beans whose jobs share their names, as those of two instances do. */
    static class Twins {
        final Queue<String> runs = new ConcurrentLinkedQueue<>();

        /** Spring Boot uses this class with virtual threads. Its clock stands just before a tick, and ahead of the true time. */
        @Bean
        static SimpleAsyncTaskScheduler taskScheduler() {
            SimpleAsyncTaskScheduler scheduler = new SimpleAsyncTaskScheduler();
            scheduler.setClock(Clock.fixed(Instant.parse("2100-01-01T00:59:59.999Z"), ZoneOffset.UTC));
            return scheduler;
        }

        @Bean
        Twin one() {
            return new Twin(runs);
        }

        @Bean
        Twin other() {
            return new Twin(runs);
        }
    }

    public static class Twin {
        private final Queue<String> runs;

        Twin(Queue<String> runs) {
            this.runs = runs;
        }

        public String day() {
            return "Friday";
        }

        @Scheduled(cron = "0 0 1 * * *", zone = "UTC")
        @Idempotent(name = "cron")
        public void cron() {
            runs.add("cron");
        }

        @Scheduled(fixedRateString = "1h")
        @Idempotent(name = "rate")
        public void rate() {
            runs.add("rate");
        }

        @Scheduled(fixedDelayString = "1h")
        @Idempotent(name = "delay")
        public void delay() {
            runs.add("delay");
        }

        @Scheduled(cron = "0 0 1 * * *", zone = "UTC")
        @Idempotent(name = "keyed", key = "@one.day()", waitFor = "60s")
        public void keyed() {
            runs.add("keyed");
        }

        @Scheduled(cron = "0 0 1 * * *", zone = "UTC")
        @DistributedLock(name = "locked", key = "'all'", waitFor = "60s")
        public void locked() {
            runs.add("locked");
        }
    }
}
