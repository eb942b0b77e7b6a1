package dev.idem.bench.ways;

import static java.util.Objects.requireNonNull;

import dev.idem.bench.Sweep;
import dev.idem.bench.Testbed;
import dev.idem.bench.app.Business;
import dev.idem.spring.Idempotent;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ScheduledFuture;
import java.util.function.Consumer;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** Jobs at a fixed rate. The benchmark runs their tasks in a loop, and each run takes the next tick. */
@EnableScheduling
@Import(Jobs.Reports.class)
class Jobs {

    static class Reports {
        @Scheduled(fixedRate = 1_000)
        void unguarded() {
            Business.work();
        }

        @Scheduled(fixedRate = 1_000)
        @Idempotent
        void guarded() {
            Business.work();
        }
    }

    /** Keeps the tasks that have a fixed rate, and never runs them. */
    @SuppressWarnings("serial")
    static final class HeldTasks extends ThreadPoolTaskScheduler {
        private final Map<String, Runnable> tasks = new ConcurrentHashMap<>();

        @Override
        public ScheduledFuture<?> scheduleAtFixedRate(Runnable task, Duration period) {
            tasks.put(task.toString(), task);
            return schedule(() -> {}, Instant.now());
        }

        Consumer<String> callOf(String method) {
            Runnable task = requireNonNull(tasks.get(Reports.class.getName() + "." + method), method);
            return key -> task.run();
        }
    }

    @Bean
    HeldTasks taskScheduler() {
        return new HeldTasks();
    }

    static List<Way> ways(Testbed testbed) {
        HeldTasks tasks = testbed.bean(HeldTasks.class);
        return List.of(new Way(
                "@Scheduled", turn(testbed, tasks.callOf("unguarded")), turn(testbed, tasks.callOf("guarded")), true));
    }

    /** A scheduler never runs one task on two threads at once. */
    private static Sweep.Load turn(Testbed testbed, Consumer<String> job) {
        return (threads, length) -> testbed.calls.fresh(job).run(1, length);
    }
}
