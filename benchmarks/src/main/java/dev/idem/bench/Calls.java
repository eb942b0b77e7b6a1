package dev.idem.bench;

import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Times method calls with JMH, in this JVM so that all contenders share its servers and its warm state. */
public class Calls {

    private static final AtomicLong KEYS = new AtomicLong();
    private static volatile Function<String, ?> current = key -> key;

    /** Each call gets a new key, and must run the work once. */
    static Comparison.Contender fresh(int threads, Function<String, ?> call) {
        return checked(threads, call, true);
    }

    /** Each call gets one of 64 keys, so at most that many may run the work. */
    static Comparison.Contender repeated(int threads, Function<String, ?> call) {
        return checked(threads, key -> call.apply("repeat-" + (key.hashCode() & 63)), false);
    }

    private static Comparison.Contender checked(int threads, Function<String, ?> call, boolean fresh) {
        return seconds -> {
            current = call;
            long keys = KEYS.get();
            Business.RUNS.reset();
            RunResult result = new Runner(new OptionsBuilder()
                            .include(Calls.class.getName())
                            .forks(0)
                            .threads(threads)
                            .warmupIterations(0)
                            .measurementIterations(1)
                            .measurementTime(TimeValue.seconds(seconds))
                            .shouldFailOnError(true)
                            .verbosity(VerboseMode.SILENT)
                            .build())
                    .runSingle();
            long calls = KEYS.get() - keys;
            if (fresh ? Business.RUNS.sum() != calls : Business.RUNS.sum() > 64) {
                throw new IllegalStateException(calls + " calls ran the work " + Business.RUNS.sum() + " times");
            }
            return result.getPrimaryResult().getScore();
        };
    }

    @Benchmark
    public Object call() {
        return current.apply("order-" + KEYS.incrementAndGet());
    }
}
