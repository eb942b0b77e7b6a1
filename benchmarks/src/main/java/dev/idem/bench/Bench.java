package dev.idem.bench;

import java.nio.file.Path;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;

/** Runs the comparisons that its arguments name, such as {@code http}, {@code http:redis} or {@code targets}, or all. */
public final class Bench {

    private interface Suite {
        void run(Testbed testbed) throws Exception;
    }

    private record Entry(String group, String name, Suite suite, Set<Testbed.Backend> backends) {
        boolean isIn(List<String> wanted, Testbed.Backend backend) {
            return backends.contains(backend)
                    && (wanted.isEmpty()
                            || Stream.of(group, name)
                                    .anyMatch(word -> wanted.contains(word)
                                            || wanted.contains(
                                                    word + ":" + backend.name().toLowerCase(Locale.ROOT))));
        }
    }

    private static final Set<Testbed.Backend> STORES = EnumSet.complementOf(EnumSet.of(Testbed.Backend.WEBFLUX));

    private static final List<Entry> ALL = List.of(
            new Entry("targets", "calls", Targets::calls, Set.of(Testbed.Backend.REDIS, Testbed.Backend.CLUSTER)),
            new Entry("targets", "tokens", Targets::tokens, Set.of(Testbed.Backend.REDIS)),
            new Entry("targets", "locks", Targets::locks, Set.of(Testbed.Backend.REDIS)),
            new Entry("targets", "http", Targets::http, Set.of(Testbed.Backend.REDIS)),
            new Entry("targets", "memory", Targets::memory, Set.of(Testbed.Backend.REDIS)),
            new Entry(
                    "targets",
                    "transactions",
                    Targets::transactions,
                    Set.of(Testbed.Backend.POSTGRESQL, Testbed.Backend.MARIADB)),
            new Entry("targets", "kafka", Listeners::compare, Set.of(Testbed.Backend.POSTGRESQL)),
            new Entry("targets", "growth", Growth::compare, Set.of(Testbed.Backend.POSTGRESQL)),
            new Entry("wide", "features", Wide::features, STORES),
            new Entry("wide", "arguments", Wide::arguments, STORES),
            new Entry("wide", "values", Values::compare, Set.of(Testbed.Backend.MEMORY)),
            new Entry("wide", "content", Wide::content, Set.of(Testbed.Backend.REDIS)),
            new Entry("wide", "listeners", Listeners::compare, Set.of(Testbed.Backend.REDIS, Testbed.Backend.MARIADB)),
            new Entry("wide", "crowds", Wide::crowds, STORES),
            new Entry("wide", "sizes", Wide::sizes, EnumSet.complementOf(EnumSet.of(Testbed.Backend.CLUSTER))));

    private Bench() {}

    public static void main(String[] arguments) throws Exception {
        boolean redisson3 = "redisson-3.jar".equals(System.getProperty("first"));
        if (!redisson3) {
            System.out.printf(
                    "%d cores, %s, Java %s. Medians, with the slowest and fastest turn.%n",
                    Runtime.getRuntime().availableProcessors(), System.getProperty("os.arch"), Runtime.version());
        }
        for (Testbed.Backend backend : Testbed.Backend.values()) {
            List<Entry> entries = ALL.stream()
                    .filter(entry -> entry.isIn(List.of(arguments), backend))
                    .toList();
            if (!entries.isEmpty() && redisson3 == (backend == Testbed.Backend.REDISSON)) {
                try (Testbed testbed = new Testbed(backend)) {
                    for (Entry entry : entries) {
                        entry.suite.run(testbed);
                    }
                }
            }
        }
        Chart.write(Path.of("benchmarks/target/performance.svg"));
    }
}
