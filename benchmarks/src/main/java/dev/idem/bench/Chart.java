package dev.idem.bench;

import dev.idem.servers.Machine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Locale;

/** Draws one bar for each comparison across the network: how many times as fast Idem is as the alternative. */
final class Chart {
    private static final int LEFT = 520;
    private static final int WIDTH = 300;
    private static final int ROW = 22;
    private static final int TOP = 52;
    private static final double LONGEST = 32;

    /** The bars are kept in a file, since the comparisons through Redisson run in a second JVM. */
    private static final Path BARS = Path.of("benchmarks/target/bars.tsv");

    private record Bar(String work, String peer, double ratio) {}

    private Chart() {}

    static void clear() {
        Machine.write(BARS, "");
    }

    static void add(String work, String peer, double ratio) {
        try {
            Files.writeString(BARS, work + "\t" + peer + "\t" + ratio + "\n", StandardOpenOption.APPEND);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static void write(Path file) throws IOException {
        List<Bar> bars = Files.readAllLines(BARS).stream()
                .map(line -> line.split("\t", -1))
                .map(cells -> new Bar(cells[0], cells[1], Double.parseDouble(cells[2])))
                .toList();
        int bottom = TOP + ROW * bars.size();
        StringBuilder svg = new StringBuilder(format(
                "<svg xmlns='http://www.w3.org/2000/svg' width='1060' height='%d' font-family='sans-serif' font-size='13'>%n"
                        + "<rect width='100%%' height='100%%' fill='white'/>%n"
                        + "<text x='16' y='26' font-size='15' font-weight='bold'>Idem over the alternative, with the store 0.5 ms away, on a log scale</text>%n",
                bottom + 34));
        for (int times = 1; times <= LONGEST; times *= 2) {
            svg.append(format(
                    "<path d='M%.0f %dV%d' stroke='%s'/><text x='%1$.0f' y='%d' text-anchor='middle' fill='#555'>%dx</text>%n",
                    at(times), TOP - 8, bottom, times <= 2 ? "#888" : "#e4e4e4", bottom + 18, times));
        }
        for (int i = 0; i < bars.size(); i++) {
            Bar bar = bars.get(i);
            int y = TOP + ROW * i;
            svg.append(format(
                    "<text x='16' y='%d'>%s</text><path d='M%d %dH%.0f' stroke='#2450c8' stroke-width='16'/>"
                            + "<text x='%.0f' y='%1$d' stroke='white' stroke-width='4' paint-order='stroke'>%.2fx %s</text>%n",
                    y + 13,
                    bar.work,
                    LEFT,
                    y + 8,
                    at(bar.ratio),
                    Math.max(at(bar.ratio), LEFT) + 6,
                    bar.ratio,
                    bar.peer));
        }
        if (!bars.isEmpty()) {
            Machine.write(file, svg.append("</svg>\n").toString());
        }
    }

    private static double at(double ratio) {
        return LEFT + WIDTH * Math.log(ratio) / Math.log(LONGEST);
    }

    @com.google.errorprone.annotations.FormatMethod
    private static String format(String pattern, Object... values) {
        return String.format(Locale.ROOT, pattern, values);
    }
}
