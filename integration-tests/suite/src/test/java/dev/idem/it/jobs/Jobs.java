package dev.idem.it.jobs;

import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.springframework.aop.interceptor.AsyncUncaughtExceptionHandler;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.AsyncConfigurer;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.transaction.annotation.Transactional;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Jobs that a {@link HandScheduler} fires. Each runs the stub that the test has chosen. */
class Jobs {
    /** Both instances have the same object. */
    static final class Script {
        final Queue<Throwable> asyncFailures = new ConcurrentLinkedQueue<>();
        volatile Stub stub;

        int run() throws Exception {
            return Stub.run(stub.id());
        }
    }

    @EnableScheduling
    @EnableAsync
    @Import({Jobs.class, LateFees.class})
    static class Application implements AsyncConfigurer {
        @Autowired
        private Script script;

        @Bean
        static HandScheduler taskScheduler() {
            return new HandScheduler();
        }

        @Bean
        static Export north() {
            return new Export();
        }

        @Bean
        static Export south() {
            return new Export();
        }

        @Bean
        @Lazy
        static LazyJob lazyJob() {
            return new LazyJob();
        }

        /** It moves each call to another thread and waits for it, so that a count which is read afterwards is final. */
        @Override
        public Executor getAsyncExecutor() {
            return task -> CompletableFuture.runAsync(task, each -> new Thread(each).start())
                    .join();
        }

        @Override
        public AsyncUncaughtExceptionHandler getAsyncUncaughtExceptionHandler() {
            return (failure, method, arguments) -> script.asyncFailures.add(failure);
        }
    }

    static class Export {
        @Autowired
        private Script script;

        @Scheduled(cron = "@daily")
        @Idempotent
        public void export() throws Exception {
            script.run();
        }
    }

    static class LazyJob {
        @Autowired
        private Script script;

        @Scheduled(cron = "@daily")
        @Idempotent
        public void lazy() throws Exception {
            script.run();
        }
    }

    @Autowired
    private Script script;

    @Autowired
    private Effects effects;

    @Scheduled(cron = "${daily.cron:@daily}")
    @Idempotent
    public int daily() throws Exception {
        return script.run();
    }

    @Scheduled(cron = "-")
    @Idempotent
    public void disabled() throws Exception {
        script.run();
    }

    @Scheduled(cron = "@daily")
    public void unguarded() throws Exception {
        script.run();
    }

    @Scheduled(cron = "0 0 6 * * *")
    @Scheduled(cron = "0 0 18 * * *")
    @Scheduled(fixedRate = 1, timeUnit = TimeUnit.DAYS)
    @Scheduled(fixedRate = 1, initialDelay = 3, timeUnit = TimeUnit.DAYS)
    @Idempotent
    public void several() throws Exception {
        script.run();
    }

    @Scheduled(fixedRateString = "${rate:1h}")
    @Idempotent
    public void atARate() throws Exception {
        script.run();
    }

    @Scheduled(fixedDelayString = "PT0.2S")
    @Idempotent
    public void withAShortDelay() throws Exception {
        script.run();
    }

    @Scheduled(fixedDelayString = "1", timeUnit = TimeUnit.HOURS)
    @Idempotent
    public void withALongDelay() throws Exception {
        script.run();
    }

    @Scheduled(cron = "@daily")
    @Idempotent
    @Transactional
    public void inTransaction() throws Exception {
        effects.make(script.stub.id());
    }

    @Scheduled(cron = "@daily")
    @Transactional
    public void unguardedInTransaction() throws Exception {
        effects.make(script.stub.id());
    }

    @Scheduled(cron = "@daily")
    @Idempotent
    @DistributedLock(name = "stock-report", key = "'all'")
    @Async
    public void async() throws Exception {
        script.run();
    }

    @Scheduled(cron = "@daily")
    @Idempotent
    @DistributedLock(name = "stock-report", key = "'all'")
    public Mono<Integer> mono() {
        return Mono.fromCallable(script::run);
    }

    @Scheduled(cron = "@daily")
    @Idempotent
    public Flux<Integer> flux() {
        return Mono.fromCallable(script::run).flux();
    }

    @Scheduled(cron = "0 */15 * * * *")
    @Idempotent(name = "stock-report")
    @DistributedLock(name = "stock-report", key = "'all'")
    public void sendStockReport() throws Exception {
        script.run();
    }

    @Scheduled(initialDelay = 1)
    @DistributedLock(name = "stock-report", key = "'all'", global = true)
    public int onlyLocked() throws Exception {
        return script.run();
    }

    /** Under a fixed delay the scheduler waits for the Mono, so it has ended when the task has. */
    @Scheduled(fixedDelay = 1)
    @DistributedLock(name = "stock-report", key = "'all'")
    public Mono<Integer> lockedMono() {
        return Mono.fromCallable(script::run);
    }

    @Scheduled(fixedDelay = 100)
    @Idempotent(maxRunTime = "100ms")
    public void hanging() throws Exception {
        script.run();
    }

    @DistributedLock(name = "inner", key = "'all'", global = true)
    public void inner() {}
}
