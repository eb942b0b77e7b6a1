package dev.idem.bench;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** Measures several implementations of the same work in alternation, and prints each one's ratio to the first. */
public final class Comparison {

    private static final int ROUNDS = Integer.getInteger("rounds", 5);
    private static final int SECONDS = Integer.getInteger("seconds", 2);
    private static final int MAX_WARM_UPS = Integer.getInteger("warmups", 30);

    /** Runs for some seconds, checks that it did its work, and returns operations a second. */
    public interface Contender {
        double run(int seconds) throws Exception;
    }

    private final String title;
    private final Runnable reset;
    private final Map<String, Contender> contenders = new LinkedHashMap<>();

    /** The reset runs before each turn, so that no contender inherits another's records. */
    public Comparison(String title, Runnable reset) {
        this.title = title;
        this.reset = reset;
    }

    public Comparison add(String name, Contender contender) {
        contenders.put(name, contender);
        return this;
    }

    /** Many busy threads starve the JIT compiler on few cores, so warming up is short bursts with time for it between. */
    private void awaitCompiler(Contender contender) throws Exception {
        java.lang.management.CompilationMXBean compiler = java.lang.management.ManagementFactory.getCompilationMXBean();
        for (int i = 0; i < MAX_WARM_UPS; i++) {
            long before = compiler.getTotalCompilationTime();
            contender.run(1);
            for (long seen = -1; seen != compiler.getTotalCompilationTime(); Thread.sleep(200)) {
                seen = compiler.getTotalCompilationTime();
            }
            reset.run();
            if (compiler.getTotalCompilationTime() - before < 150) {
                return;
            }
        }
    }

    /** Runs the comparison, prints it, and returns each contender's median of operations a second. */
    public Map<String, Double> run() throws Exception {
        Map<String, double[]> rates = new LinkedHashMap<>();
        for (int round = -1; round < ROUNDS; round++) {
            for (var contender : contenders.entrySet()) {
                reset.run();
                if (round < 0) {
                    awaitCompiler(contender.getValue());
                } else {
                    rates.computeIfAbsent(contender.getKey(), unused -> new double[ROUNDS])[round] =
                            contender.getValue().run(SECONDS);
                }
            }
        }
        System.out.println("\n" + title);
        Map<String, Double> medians = new LinkedHashMap<>();
        rates.forEach((name, each) -> {
            Arrays.sort(each);
            double median = each[ROUNDS / 2];
            medians.put(name, median);
            System.out.printf(
                    Locale.ROOT,
                    "  %-22s %,10.0f/s  (%,.0f to %,.0f)  %.2fx%n",
                    name,
                    median,
                    each[0],
                    each[ROUNDS - 1],
                    median / medians.values().iterator().next());
        });
        return medians;
    }

    /** Returns the MiB that are in use after a collection. */
    public static long heapInUse() {
        System.gc();
        return (Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory()) >> 20;
    }
}
