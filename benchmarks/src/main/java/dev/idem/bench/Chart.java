package dev.idem.bench;

import dev.idem.servers.Machine;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Draws one bar for each comparison of a run: Idem's rate divided by that of the best alternative. */
final class Chart {
    private static final int LEFT = 300;
    private static final int WIDTH = 360;
    private static final int ROW = 28;
    private static final int TOP = 52;
    private static final double LONGEST = 32;
    private static final List<Bar> BARS = new ArrayList<>();

    private record Bar(String work, String peer, double ratio) {}

    private Chart() {}

    /** Adds a bar. The last entry of the map must be Idem's rate. */
    static void add(String work, Map<String, Double> rates) {
        List<Map.Entry<String, Double>> peers = new ArrayList<>(rates.entrySet());
        double idem = peers.remove(peers.size() - 1).getValue();
        Map.Entry<String, Double> best = Collections.max(peers, Map.Entry.comparingByValue());
        add(work, best.getKey(), idem / best.getValue());
    }

    static void add(String work, String peer, double ratio) {
        BARS.add(new Bar(work, peer, ratio));
    }

    static void write(Path file) {
        int bottom = TOP + ROW * BARS.size();
        StringBuilder svg = new StringBuilder(format(
                "<svg xmlns='http://www.w3.org/2000/svg' width='840' height='%d' font-family='sans-serif' font-size='13'>%n"
                        + "<rect width='100%%' height='100%%' fill='white'/>%n"
                        + "<text x='16' y='26' font-size='15' font-weight='bold'>Idem over the best alternative, on a log scale</text>%n",
                bottom + 34));
        for (int times = 1; times <= LONGEST; times *= 2) {
            svg.append(format(
                    "<path d='M%.0f %dV%d' stroke='%s'/><text x='%1$.0f' y='%d' text-anchor='middle' fill='#555'>%dx</text>%n",
                    at(times), TOP - 8, bottom, times <= 2 ? "#888" : "#e4e4e4", bottom + 18, times));
        }
        for (int i = 0; i < BARS.size(); i++) {
            Bar bar = BARS.get(i);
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
        if (!BARS.isEmpty()) {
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
