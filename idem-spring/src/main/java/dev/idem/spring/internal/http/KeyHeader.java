package dev.idem.spring.internal.http;

import dev.idem.IdemException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads {@code Idempotency-Key}: quoted, as the IETF draft says, or bare, as client libraries send it. */
public final class KeyHeader {

    static final int MAX_LENGTH = 255;

    private KeyHeader() {}

    /** Returns null if no line holds a key. A malformed one is refused, since ignoring it would run unguarded. */
    public static @Nullable String parse(List<String> lines) {
        String key = null;
        for (String line : lines) {
            String next = parse(line.strip());
            if (next.isBlank()) {
                continue;
            }
            if (key != null && !key.equals(next)) {
                throw new IdemException.KeyInvalid("The request has two different keys");
            }
            key = next;
        }
        return key;
    }

    private static String parse(String value) {
        String key = value.startsWith("\"") ? unquote(value) : value;
        if (key.length() > MAX_LENGTH) {
            throw new IdemException.KeyInvalid("The key is longer than " + MAX_LENGTH + " characters");
        }
        if (!key.chars().allMatch(c -> c >= ' ' && c <= '~')) {
            throw new IdemException.KeyInvalid("The key has a character that is not printable ASCII");
        }
        return key;
    }

    /** RFC 9651: only the quote and the backslash are escaped, and parameters may follow. */
    private static String unquote(String value) {
        StringBuilder key = new StringBuilder();
        int last = value.length() - 1;
        for (int i = 1; i <= last; i++) {
            char c = value.charAt(i);
            if (c == '"' && (i == last || value.charAt(i + 1) == ';')) {
                return key.toString();
            }
            if (c == '\\' && i < last && (value.charAt(i + 1) == '"' || value.charAt(i + 1) == '\\')) {
                key.append(value.charAt(++i));
            } else if (c == '"' || c == '\\') {
                break;
            } else {
                key.append(c);
            }
        }
        throw new IdemException.KeyInvalid("The key begins with a quote but is not a well-formed string");
    }
}
