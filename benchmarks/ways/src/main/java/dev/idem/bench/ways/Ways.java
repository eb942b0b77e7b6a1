package dev.idem.bench.ways;

import dev.idem.bench.Backend;
import dev.idem.bench.Sweep;
import dev.idem.bench.Testbed;
import dev.idem.bench.Turn;
import dev.idem.bench.Verdict;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** Measures the time that Idem adds to each way in, beside the time that it adds to a plain service method. */
public final class Ways {

    private Ways() {}

    public static void main(String[] arguments) throws Exception {
        System.getProperties().putIfAbsent("rounds", "3");
        try (Testbed testbed = new Testbed(
                Backend.REDIS,
                true,
                List.of(Services.class, Http.class, Grpc.class, Dubbo.class, Jobs.class, Streams.class),
                Stream.concat(Dubbo.prepare(), Streams.prepare()).toArray(String[]::new))) {
            List<Way> ways = Stream.of(
                            Services.ways(testbed),
                            Jobs.ways(testbed),
                            Http.ways(testbed),
                            testbed.bean(Grpc.class).ways(testbed),
                            testbed.bean(Dubbo.class).ways(testbed),
                            Streams.ways(testbed))
                    .flatMap(List::stream)
                    .toList();
            Sweep sweep = testbed.onThreads("Ways in", 1).warmingUpOn(16);
            ways.forEach(way -> way.addTo(sweep));
            sweep.run(outcome -> printTimesAdded(ways, outcome));
        }
    }

    /** The first way is the one that the others are compared with. Ways that were left out of the run are skipped. */
    private static void printTimesAdded(List<Way> ways, Verdict.Outcome outcome) {
        List<Way> measured = ways.stream()
                .filter(way -> outcome.has(way.name(), way.guardedName()))
                .toList();
        for (Way way : measured) {
            Way first = measured.get(0);
            Turn unguarded = outcome.of(way.name());
            Turn guarded = outcome.of(way.guardedName());
            double added = outcome.microsAdded(way.guardedName(), way.name());
            System.out.printf(
                    Locale.ROOT,
                    "  Time added to %-16s %,6.0f us, %5.2f of that added to %s   p50 %+,6.0f   CPU: app %+6.1f us%n",
                    way.name(),
                    added,
                    added / outcome.microsAdded(first.guardedName(), first.name()),
                    first.name(),
                    guarded.p50() - unguarded.p50(),
                    guarded.applicationCpu() - unguarded.applicationCpu());
        }
    }
}
