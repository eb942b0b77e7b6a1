package dev.idem.bench;

import static java.util.Objects.requireNonNull;

import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/** Says how Idem did in a comparison, and charts that if it was across the network. It is silent if its contenders were left out. */
public interface Verdict {

    String IDEM = "Idem";
    String UNGUARDED = "unguarded";

    /** The summaries of a comparison's turns, by contender. */
    record Outcome(String title, boolean distant, int threads, Map<String, Turn> turns) {

        public boolean has(String... names) {
            return turns.keySet().containsAll(List.of(names));
        }

        public Turn of(String name) {
            return requireNonNull(turns.get(name));
        }

        /** Each thread always has one call under way, so the rate gives the mean time of a call. */
        public double microsAdded(String name, String base) {
            return threads * 1e6 / of(name).rate() - threads * 1e6 / of(base).rate();
        }
    }

    void give(Outcome outcome);

    /** Compares Idem's rate with that of the fastest of these alternatives. */
    static Verdict rateAgainst(String... peers) {
        return outcome -> Stream.of(peers)
                .filter(peer -> outcome.has(peer, IDEM))
                .max(Comparator.comparingDouble(peer -> outcome.of(peer).rate()))
                .ifPresent(best -> {
                    double ratio = outcome.of(IDEM).rate() / outcome.of(best).rate();
                    System.out.printf(Locale.ROOT, "  Idem has %.2fx the rate of %s%n", ratio, best);
                    if (outcome.distant) {
                        Chart.add(outcome.title, best, ratio);
                    }
                });
    }

    /** Compares the time that one of Idem's contenders adds to the unguarded call with the time that an alternative adds. */
    static Verdict timeAdded(String idem, String peer) {
        return outcome -> {
            if (outcome.has(UNGUARDED, idem, peer)) {
                double own = outcome.microsAdded(idem, UNGUARDED);
                double other = outcome.microsAdded(peer, UNGUARDED);
                double base = outcome.of(UNGUARDED).p50();
                System.out.printf(
                        Locale.ROOT,
                        "  Time added by %s: %,.0f us, %.2f of the %,.0f us added by %s (%.2f at p50)%n",
                        idem,
                        own,
                        own / other,
                        other,
                        peer,
                        (outcome.of(idem).p50() - base) / (outcome.of(peer).p50() - base));
                if (outcome.distant && own > 0 && other > 0) {
                    Chart.add(outcome.title, "less time added than " + peer, other / own);
                }
            }
        };
    }
}
