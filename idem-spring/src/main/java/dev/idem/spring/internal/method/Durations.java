package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.INVALID_SETTING;

import dev.idem.SetupException;
import dev.idem.spi.Policy;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.format.datetime.standard.DurationFormatterUtils;

/** Reads the durations of annotations and properties. */
public final class Durations {

    private Durations() {}

    /**
     * Reads {@code 30s}, {@code PT30S} or {@code forever}.
     *
     * @throws SetupException if the text is none of these
     */
    public static Duration parse(String setting, String text) {
        String value = text.strip();
        if (value.equalsIgnoreCase("forever")) {
            return Policy.FOREVER;
        }
        // Spring would read a bare number as milliseconds, and a ttl meant in seconds would end far too soon.
        if (!value.matches("0|.*[a-zA-Z]")) {
            throw unreadable(setting, text, null);
        }
        try {
            return DurationFormatterUtils.detectAndParse(value);
        } catch (IllegalArgumentException | ArithmeticException e) {
            throw unreadable(setting, text, e);
        }
    }

    /** Reads the attribute {@code maxRunTime}, which is no limit if it is blank. */
    public static Duration maxRunTime(String text) {
        Duration limit = text.isBlank() ? Policy.FOREVER : parse("maxRunTime", text);
        Policy.requireAtLeast("max run time", limit, Duration.ofMillis(1));
        return limit;
    }

    private static SetupException unreadable(String setting, String text, @Nullable Throwable cause) {
        return new SetupException(
                INVALID_SETTING,
                setting + " is '" + text + "', which is not a duration.",
                "Write a number and a unit, such as 500ms, 30s, 24h or 7d.",
                cause);
    }
}
