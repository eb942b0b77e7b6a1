package dev.idem.shop.crash;

import java.util.Optional;

/** Something that has just happened. A payment server reports its events to the shop as lines on its standard output. */
record Event(Lane lane, Kind kind, String text) {

    private static final String PREFIX = "event|";

    /** The payment that an event is about. */
    enum Lane {
        UNGUARDED,
        GUARDED,
        BOTH
    }

    enum Kind {
        INFO,
        STEP,
        GOOD,
        BAD,
        /** The text is the number of charges in the gateway's books at the end. */
        CHARGES
    }

    static void report(Lane lane, Kind kind, String text) {
        System.out.println(PREFIX + lane + "|" + kind + "|" + text);
    }

    /** Returns an empty result for any other line, such as one of the server's log. */
    static Optional<Event> parse(String line) {
        if (!line.startsWith(PREFIX)) {
            return Optional.empty();
        }
        String[] parts = line.split("\\|", 4);
        return Optional.of(new Event(Lane.valueOf(parts[1]), Kind.valueOf(parts[2]), parts[3]));
    }
}
