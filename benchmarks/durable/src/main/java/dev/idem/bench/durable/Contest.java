package dev.idem.bench.durable;

import dev.idem.bench.Comparison;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** Lets several libraries take turns at one kind of work, and prints their rates and what an operation costs the database. */
final class Contest {

    private record Entrant(Application application, Load load) {}

    private final Testbed testbed;
    private final String title;
    private final String text;
    private final Map<String, Entrant> entrants = new LinkedHashMap<>();

    Contest(Testbed testbed, String title, String text) {
        this.testbed = testbed;
        this.title = title;
        this.text = text;
    }

    Contest add(String name, Class<? extends Work> work, String url) {
        Application application = testbed.start(url, work);
        entrants.put(name, new Entrant(application, new Load(application, application.bean(work), text)));
        return this;
    }

    Contest add(String name, Class<? extends Work> work) {
        return add(name, work, testbed.newDatabase());
    }

    Contest time(int warmUpSeconds) throws Exception {
        Comparison comparison = new Comparison("POSTGRESQL: " + title + ", threads: " + Load.THREADS, () -> {});
        for (var entrant : entrants.entrySet()) {
            entrant.getValue().load.warmUp(warmUpSeconds);
            comparison.add(entrant.getKey(), entrant.getValue().load);
        }
        Map<String, Double> rates = comparison.run();
        Double idem = rates.remove("Idem");
        if (idem != null) {
            System.out.printf(
                    Locale.ROOT, "  Idem is %.2fx the best alternative%n", idem / Collections.max(rates.values()));
        }
        return this;
    }

    /** With {@code -Dstatements=true}, this also prints each statement. */
    void count() throws Exception {
        System.out.println(
                "  Commits and statements for each operation, with " + Load.THREADS + " threads and with one:");
        for (var entrant : entrants.entrySet()) {
            System.out.printf(
                    "  %-22s %s  %s%n",
                    entrant.getKey(), cost(entrant.getValue(), Load.THREADS, 1000), cost(entrant.getValue(), 1, 200));
        }
    }

    static void print(Testbed.Counts counts) {
        for (Testbed.Query query : counts.queries()) {
            System.out.printf(
                    Locale.ROOT,
                    "    %,6d times, %.3f ms and %.1f pages each: %s%n",
                    query.calls(),
                    query.meanMillis(),
                    (double) query.pages() / query.calls(),
                    query.sql().replaceAll("\\s+", " "));
        }
    }

    private String cost(Entrant entrant, int threads, int operations) throws Exception {
        entrant.load.empty();
        Testbed.Counts counts = testbed.count(entrant.application, () -> entrant.load.turn(threads, operations));
        if (Boolean.getBoolean("statements")) {
            print(counts);
        }
        return String.format(
                Locale.ROOT,
                "%7.2f %6.2f",
                (double) counts.commits() / operations,
                (double) counts.statements() / operations);
    }
}
