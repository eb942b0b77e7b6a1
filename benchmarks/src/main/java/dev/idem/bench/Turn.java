package dev.idem.bench;

import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.ToDoubleFunction;

/**
 * What one contender did in one turn. Times are in microseconds, and CPU times are for one call.
 *
 * @param rate calls a second
 */
public record Turn(double rate, double p50, double p99, double applicationCpu, double storeCpu, double proxyCpu) {

    /** Runs one turn of a contender, and checks that it did its work. */
    interface Source {
        Turn run(Duration length) throws Exception;
    }

    static Turn ofRate(double rate) {
        return new Turn(rate, 0, 0, 0, 0, 0);
    }

    Turn withLatencies(double newP50, double newP99) {
        return new Turn(rate, newP50, newP99, applicationCpu, storeCpu, proxyCpu);
    }

    /** Takes the median of the rates and latencies, and the mean of the CPU times, since the kernel rounds those to 10 ms. */
    static Turn summaryOf(List<Turn> turns) {
        return new Turn(
                median(turns, Turn::rate),
                median(turns, Turn::p50),
                median(turns, Turn::p99),
                mean(turns, Turn::applicationCpu),
                mean(turns, Turn::storeCpu),
                mean(turns, Turn::proxyCpu));
    }

    /** Returns the figures other than the rate, or nothing if only the rate was measured. */
    String costs() {
        return p99 == 0
                ? ""
                : String.format(
                        Locale.ROOT,
                        "  p50 %,7.0f  p99 %,7.0f us   CPU: app %6.1f  store %6.1f  proxy %5.1f us",
                        p50,
                        p99,
                        applicationCpu,
                        storeCpu,
                        proxyCpu);
    }

    private static double median(List<Turn> turns, ToDoubleFunction<Turn> figure) {
        return turns.stream().mapToDouble(figure).sorted().toArray()[turns.size() / 2];
    }

    private static double mean(List<Turn> turns, ToDoubleFunction<Turn> figure) {
        return turns.stream().mapToDouble(figure).average().orElseThrow();
    }
}
