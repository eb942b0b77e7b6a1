package dev.idem.redis.internal;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the constants of {@code records.lua}, so that tests can compare them with those in Java. */
final class ScriptConstants {
    private static final Pattern DECLARATION = Pattern.compile("(?m)^local ([A-Z_, ]+) = (.+)$");

    private ScriptConstants() {}

    static int number(String name) {
        for (Matcher line = DECLARATION.matcher(Script.WITH_JOURNALS.source); line.find(); ) {
            int index = List.of(line.group(1).split(", ")).indexOf(name);
            if (index >= 0) {
                return Integer.parseInt(line.group(2).split(", ", -1)[index]);
            }
        }
        throw new AssertionError("The script has no constant " + name);
    }
}
