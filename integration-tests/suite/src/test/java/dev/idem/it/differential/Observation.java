package dev.idem.it.differential;

import java.util.List;
import java.util.stream.Stream;

/** All that one request showed: its events, its response, and the order's committed rows afterwards. */
record Observation(List<String> events, Response response, List<String> rows) {

    record Response(int status, List<String> headers, String body) {}

    /** The two requests of a scenario. */
    record Pair(Observation first, Observation repeat) {}

    Observation without(String event) {
        return new Observation(
                events.stream().filter(each -> !each.startsWith(event)).toList(), response, rows);
    }

    Observation withoutHeaders() {
        return new Observation(events, new Response(response.status, List.of(), response.body), rows);
    }

    boolean has(String event) {
        return count(event) > 0;
    }

    long count(String event) {
        return events.stream().filter(each -> each.startsWith(event)).count();
    }

    /** Lists it line by line, with a mark on the first line that differs from the other's. */
    String describeBeside(Observation other) {
        List<String> lines = lines();
        List<String> otherLines = other.lines();
        int same = 0;
        while (same < Math.min(lines.size(), otherLines.size())
                && lines.get(same).equals(otherLines.get(same))) {
            same++;
        }
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < lines.size(); i++) {
            text.append(i == same ? "  > " : "    ").append(lines.get(i)).append('\n');
        }
        return text.toString();
    }

    private List<String> lines() {
        return Stream.concat(events.stream(), Stream.of(response.toString(), "rows " + rows))
                .toList();
    }
}
