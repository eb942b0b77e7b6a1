package dev.idem.bench;

import static dev.idem.bench.Backend.CLUSTER;
import static dev.idem.bench.Backend.H2;
import static dev.idem.bench.Backend.JEDIS;
import static dev.idem.bench.Backend.JEDIS_CLUSTER;
import static dev.idem.bench.Backend.MARIADB;
import static dev.idem.bench.Backend.MEMORY;
import static dev.idem.bench.Backend.POSTGRESQL;
import static dev.idem.bench.Backend.REDIS;
import static dev.idem.bench.Backend.REDISSON;
import static dev.idem.bench.Backend.REDISSON_CLUSTER;
import static dev.idem.bench.Backend.WEBFLUX;

import dev.idem.servers.Daemon;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Runs the comparisons that its arguments name, or all. The script {@code benchmarks/run} lists the names and options. */
public final class Bench {

    private interface Suite {
        void run(Testbed testbed) throws Exception;
    }

    /** A comparison. It runs on its usual backends, or on any that it suits if that is named after a colon. */
    private record Entry(String group, String name, Suite suite, Predicate<Backend> suits, List<Backend> usual) {

        boolean isIn(List<String> wanted, Backend backend, boolean distant) {
            boolean secondTable = group.equals("loopback");
            boolean isUsual = usual.contains(backend);
            String onBackend = ":" + backend.word();
            boolean byGroup =
                    isUsual && (wanted.isEmpty() || wanted.contains(group) || wanted.contains(group + onBackend));
            boolean byName =
                    (isUsual && wanted.contains(name)) || (suits.test(backend) && wanted.contains(name + onBackend));
            // The second table repeats comparisons of the first, so a name alone does not select it.
            return (byGroup || (byName && !secondTable))
                    && distant != (ALL_ON_LOOPBACK || secondTable || backend.isInProcess());
        }
    }

    private static final boolean ALL_ON_LOOPBACK = switch (System.getProperty("distance", "network")) {
        case "network" -> false;
        case "loopback" -> true;
        default -> throw new IllegalArgumentException("The distance is either network or loopback");
    };

    /** Redisson's connection factory for this Boot needs an older Redisson than the locks are compared with. */
    private static final Path REDISSON_3 = Path.of("benchmarks/target/redisson-3.jar");

    private static final List<Backend> DATABASES = List.of(POSTGRESQL, MARIADB);
    private static final List<Backend> STORES =
            List.of(REDIS, CLUSTER, JEDIS, REDISSON, POSTGRESQL, MARIADB, H2, MEMORY);

    private static final List<Entry> ALL = List.of(
            new Entry(
                    "targets",
                    "proxy",
                    ProxyCheck::compare,
                    backend -> backend == REDIS || backend.isSql(),
                    List.of(REDIS, POSTGRESQL, MARIADB)),
            new Entry(
                    "targets",
                    "calls",
                    RedisTargets::calls,
                    Backend::isRedis,
                    List.of(REDIS, CLUSTER, JEDIS, JEDIS_CLUSTER, REDISSON, REDISSON_CLUSTER)),
            new Entry("targets", "replays", RedisTargets::replays, Backend::isRedis, List.of(REDIS)),
            new Entry("targets", "tokens", RedisTargets::tokens, Backend::isRedis, List.of(REDIS)),
            new Entry("targets", "locks", RedisTargets::locks, Backend::isRedis, List.of(REDIS)),
            new Entry("targets", "http", RedisTargets::http, Backend::isRedis, List.of(REDIS)),
            new Entry("targets", "transactions", SqlTargets::transactions, Backend::isSql, DATABASES),
            new Entry("targets", "calls", SqlTargets::calls, Backend::isSql, DATABASES),
            new Entry("targets", "http", SqlTargets::http, Backend::isSql, DATABASES),
            new Entry("loopback", "calls", RedisTargets::calls, Backend::isRedis, List.of(REDIS)),
            new Entry("loopback", "http", RedisTargets::http, Backend::isRedis, List.of(REDIS)),
            new Entry("loopback", "http", SqlTargets::http, Backend::isSql, List.of(MARIADB)),
            new Entry("scale", "memory", RedisTargets::memory, REDIS::equals, List.of(REDIS)),
            new Entry("scale", "kafka", Listeners::compare, POSTGRESQL::equals, List.of(POSTGRESQL)),
            new Entry("scale", "growth", Growth::compare, POSTGRESQL::equals, List.of(POSTGRESQL)),
            new Entry("wide", "features", Wide::features, backend -> true, STORES),
            new Entry("wide", "arguments", Wide::arguments, backend -> true, STORES),
            new Entry("wide", "values", Values::compare, MEMORY::equals, List.of(MEMORY)),
            new Entry("wide", "content", Wide::content, backend -> true, List.of(REDIS)),
            new Entry("wide", "listeners", Listeners::compare, backend -> backend != MEMORY, List.of(REDIS, MARIADB)),
            new Entry("wide", "crowds", Wide::crowds, backend -> true, STORES),
            new Entry(
                    "wide",
                    "sizes",
                    Wide::sizes,
                    backend -> true,
                    List.of(REDIS, JEDIS, REDISSON, WEBFLUX, POSTGRESQL, MARIADB, H2, MEMORY)));

    private Bench() {}

    public static void main(String[] arguments) throws Exception {
        System.getProperties().putIfAbsent("rounds", "3");
        List<String> wanted = List.of(arguments);
        if (System.getProperty("java.class.path").startsWith(REDISSON_3.toString())) {
            run(wanted, Backend::isRedisson);
            return;
        }
        System.out.printf(
                "%d cores, %s, Java %s. Medians, with the slowest and fastest turn. CPU times are for one call.%n",
                Runtime.getRuntime().availableProcessors(), System.getProperty("os.arch"), Runtime.version());
        Chart.clear();
        run(wanted, backend -> !backend.isRedisson());
        if (Stream.of(Backend.values())
                .filter(Backend::isRedisson)
                .anyMatch(backend -> !entries(wanted, backend, !ALL_ON_LOOPBACK).isEmpty())) {
            runWithRedisson3(wanted);
        }
        Chart.write(Path.of("benchmarks/target/performance.svg"));
    }

    private static void run(List<String> wanted, Predicate<Backend> backends) throws Exception {
        for (boolean distant : List.of(true, false)) {
            for (Backend backend : Backend.values()) {
                List<Entry> entries = entries(wanted, backend, distant);
                if (backends.test(backend) && !entries.isEmpty()) {
                    try (Testbed testbed = new Testbed(backend, distant)) {
                        for (Entry entry : entries) {
                            entry.suite.run(testbed);
                        }
                    }
                }
            }
        }
    }

    private static List<Entry> entries(List<String> wanted, Backend backend, boolean distant) {
        return ALL.stream()
                .filter(entry -> entry.isIn(wanted, backend, distant))
                .toList();
    }

    private static void runWithRedisson3(List<String> wanted) throws Exception {
        List<String> command = new ArrayList<>(List.of(Daemon.javaProgram()));
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of(
                "-cp", REDISSON_3 + File.pathSeparator + System.getProperty("java.class.path"), Bench.class.getName()));
        command.addAll(wanted);
        if (new ProcessBuilder(command).inheritIO().start().waitFor() != 0) {
            throw new IllegalStateException("The comparisons through Redisson have failed");
        }
    }
}
