package dev.idem.internal.support;

import java.util.regex.Pattern;

/** Writes the pointer from an exception's message to its entry on the manual's troubleshooting page. */
public final class Troubleshooting {
    private static final String SEE = "See docs/troubleshooting.md#";
    private static final Pattern POINTER = Pattern.compile(" " + Pattern.quote(SEE) + "[a-z-]+");

    private Troubleshooting() {}

    /** Ends the message with a pointer to the entry. If the message quotes a cause, the cause's pointer is dropped. */
    public static String withPointer(String message, String entry) {
        String text = withoutPointer(message);
        return text + (text.endsWith(".") ? " " : ". ") + SEE + entry;
    }

    public static String withoutPointer(String message) {
        // Each rejected repeat comes through here, so the usual case avoids the pattern.
        return message.contains(SEE) ? POINTER.matcher(message).replaceAll("") : message;
    }
}
