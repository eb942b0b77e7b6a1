package dev.idem.bench;

import dev.idem.bench.app.Business;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Runs one comparison at several numbers of threads or connections. The system property {@code threads} replaces those
 * numbers, and {@code contenders} keeps only the contenders whose names hold one of its words.
 */
public final class Sweep {

    /** Runs one turn on so many threads or connections, and checks that it did its work. */
    public interface Load {
        Turn run(int threads, Duration length) throws Exception;
    }

    private final Testbed testbed;
    private final String work;
    private final String unit;
    private final List<Integer> counts;
    private final Map<String, Load> loads = new LinkedHashMap<>();
    private int warmUpCount;

    /** The unit is what is counted, in the singular. */
    Sweep(Testbed testbed, String work, String unit, List<Integer> counts) {
        this.testbed = testbed;
        this.work = work;
        this.unit = unit;
        this.counts = counts;
        this.warmUpCount = Collections.max(counts);
    }

    /** Warms up on more threads than any that are measured. */
    public Sweep warmingUpOn(int count) {
        warmUpCount = count;
        return this;
    }

    /** Adds a contender that must leave no record of Idem's running. */
    public Sweep add(String name, Load load) {
        return add(name, load, false);
    }

    /** Adds a contender that must also leave a completed record of Idem's for each run of the work. */
    public Sweep addRecorded(String name, Load load) {
        return add(name, load, true);
    }

    private Sweep add(String name, Load load, boolean recorded) {
        if (wordsOf("contenders", "")
                .anyMatch(word -> name.toLowerCase(Locale.ROOT).contains(word))) {
            loads.put(name, (threads, length) -> {
                Turn turn = load.run(threads, length);
                testbed.requireCompleted(recorded ? Business.RUNS.sum() : 0);
                return turn;
            });
        }
        return this;
    }

    public void run(Verdict... verdicts) throws Exception {
        // One thread makes too few calls across a network for the JIT compiler to notice them.
        comparison(warmUpCount).warmUp();
        String usual = counts.stream().map(String::valueOf).collect(Collectors.joining(","));
        int last = warmUpCount;
        for (int count : wordsOf("threads", usual)
                .map(Integer::valueOf)
                .sorted(Comparator.reverseOrder())
                .toList()) {
            Comparison comparison = comparison(count);
            if (count != last) {
                comparison.settleIn();
                last = count;
            }
            Map<String, Turn> turns = comparison.measure();
            for (Verdict verdict : verdicts) {
                verdict.give(new Verdict.Outcome(title(count), testbed.distant, count, turns));
            }
        }
    }

    private Comparison comparison(int count) {
        Comparison comparison = new Comparison(title(count) + testbed.distance(), testbed::empty);
        loads.forEach((name, load) -> comparison.addMetered(name, length -> load.run(count, length)));
        return comparison;
    }

    private String title(int count) {
        return work + ", " + testbed.backend.title + ", " + count + " " + unit + (count == 1 ? "" : "s");
    }

    private static Stream<String> wordsOf(String property, String fallback) {
        return Stream.of(
                System.getProperty(property, fallback).toLowerCase(Locale.ROOT).split(",", -1));
    }
}
