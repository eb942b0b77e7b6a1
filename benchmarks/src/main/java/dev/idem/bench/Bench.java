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
        void run(Stage stage) throws Exception;
    }

    private record Entry(String group, String name, Suite suite, Set<Stage.On> stages) {
        boolean isIn(List<String> wanted, Stage.On on) {
            return stages.contains(on)
                    && (wanted.isEmpty()
                            || Stream.of(group, name)
                                    .anyMatch(word -> wanted.contains(word)
                                            || wanted.contains(
                                                    word + ":" + on.name().toLowerCase(Locale.ROOT))));
        }
    }

    private static final Set<Stage.On> STORES = EnumSet.complementOf(EnumSet.of(Stage.On.WEBFLUX));

    private static final List<Entry> ALL = List.of(
            new Entry("targets", "calls", Targets::calls, Set.of(Stage.On.REDIS, Stage.On.CLUSTER)),
            new Entry("targets", "tokens", Targets::tokens, Set.of(Stage.On.REDIS)),
            new Entry("targets", "locks", Targets::locks, Set.of(Stage.On.REDIS)),
            new Entry("targets", "http", Targets::http, Set.of(Stage.On.REDIS)),
            new Entry("targets", "memory", Targets::memory, Set.of(Stage.On.REDIS)),
            new Entry("targets", "transactions", Targets::transactions, Set.of(Stage.On.POSTGRESQL, Stage.On.MARIADB)),
            new Entry("targets", "kafka", Listeners::compare, Set.of(Stage.On.POSTGRESQL)),
            new Entry("targets", "growth", Growth::compare, Set.of(Stage.On.POSTGRESQL)),
            new Entry("wide", "features", Wide::features, STORES),
            new Entry("wide", "arguments", Wide::arguments, STORES),
            new Entry("wide", "listeners", Listeners::compare, Set.of(Stage.On.REDIS, Stage.On.MARIADB)),
            new Entry("wide", "crowds", Wide::crowds, STORES),
            new Entry("wide", "sizes", Wide::sizes, EnumSet.complementOf(EnumSet.of(Stage.On.CLUSTER))));

    private Bench() {}

    public static void main(String[] arguments) throws Exception {
        boolean redisson3 = "redisson-3.jar".equals(System.getProperty("first"));
        if (!redisson3) {
            System.out.printf(
                    "%d cores, %s, Java %s. Medians, with the slowest and fastest turn.%n",
                    Runtime.getRuntime().availableProcessors(), System.getProperty("os.arch"), Runtime.version());
        }
        for (Stage.On on : Stage.On.values()) {
            List<Entry> entries = ALL.stream()
                    .filter(entry -> entry.isIn(List.of(arguments), on))
                    .toList();
            if (!entries.isEmpty() && redisson3 == (on == Stage.On.REDISSON)) {
                try (Stage stage = new Stage(on)) {
                    for (Entry entry : entries) {
                        entry.suite.run(stage);
                    }
                }
            }
        }
        Chart.write(Path.of("benchmarks/target/performance.svg"));
    }
}
