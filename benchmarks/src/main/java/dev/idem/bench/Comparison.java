package dev.idem.bench;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Measures several implementations of the same work in alternation, and prints each one's ratio to the first. */
public final class Comparison {

    static final Duration TURN = Duration.ofSeconds(Integer.getInteger("seconds", 1));

    private static final int ROUNDS = Integer.getInteger("rounds", 5);
    private static final int MAX_WARM_UPS = Integer.getInteger("warmups", 12);

    /** Runs for some seconds, checks that it did its work, and returns operations a second. */
    public interface Contender {
        double run(int seconds) throws Exception;
    }

    private final String title;
    private final Runnable reset;
    private final Map<String, Turn.Source> contenders = new LinkedHashMap<>();

    /** The reset runs before each turn, so that no contender inherits another's records. */
    public Comparison(String title, Runnable reset) {
        this.title = title;
        this.reset = reset;
    }

    public Comparison add(String name, Contender contender) {
        return addMetered(name, length -> Turn.ofRate(contender.run((int) length.toSeconds())));
    }

    Comparison addMetered(String name, Turn.Source contender) {
        contenders.put(name, contender);
        return this;
    }

    /** Runs the comparison, prints it, and returns each contender's median of operations a second. */
    public Map<String, Double> run() throws Exception {
        warmUp();
        Map<String, Double> rates = new LinkedHashMap<>();
        measure().forEach((name, turn) -> rates.put(name, turn.rate()));
        return rates;
    }

    void warmUp() throws Exception {
        for (Turn.Source contender : contenders.values()) {
            awaitCompiler(contender, Duration.ofSeconds(1));
        }
    }

    /** Warms up what a new number of threads changes: the pools, and the branches that a lone call takes. */
    void settleIn() throws Exception {
        for (Turn.Source contender : contenders.values()) {
            awaitCompiler(contender, Duration.ofMillis(250));
        }
    }

    /** Many busy threads starve the JIT compiler on few cores, so warming up is short bursts with time for it between. */
    private void awaitCompiler(Turn.Source contender, Duration burst) throws Exception {
        CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
        for (int i = 0; i < MAX_WARM_UPS; i++) {
            long before = compiler.getTotalCompilationTime();
            reset.run();
            contender.run(burst);
            for (long seen = -1; seen != compiler.getTotalCompilationTime(); Thread.sleep(200)) {
                seen = compiler.getTotalCompilationTime();
            }
            if (compiler.getTotalCompilationTime() - before < 150) {
                return;
            }
        }
    }

    /** Runs the turns, prints their summaries, and returns them. */
    Map<String, Turn> measure() throws Exception {
        Map<String, List<Turn>> turns = new LinkedHashMap<>();
        for (int round = 0; round < ROUNDS; round++) {
            for (var contender : contenders.entrySet()) {
                reset.run();
                turns.computeIfAbsent(contender.getKey(), unused -> new ArrayList<>())
                        .add(contender.getValue().run(TURN));
            }
        }
        System.out.println("\n" + title);
        Map<String, Turn> summaries = new LinkedHashMap<>();
        turns.forEach((name, each) -> {
            Turn summary = Turn.summaryOf(each);
            summaries.put(name, summary);
            each.sort(Comparator.comparingDouble(Turn::rate));
            System.out.printf(
                    Locale.ROOT,
                    "  %-22s %,10.0f/s  %-20s %5.2fx%s%n",
                    name,
                    summary.rate(),
                    String.format(
                            Locale.ROOT,
                            "(%,.0f to %,.0f)",
                            each.get(0).rate(),
                            each.get(ROUNDS - 1).rate()),
                    summary.rate() / summaries.values().iterator().next().rate(),
                    summary.costs());
        });
        return summaries;
    }

    /** Returns the MiB that are in use after a collection. */
    public static long heapInUse() {
        System.gc();
        return (Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory()) >> 20;
    }
}
