package dev.idem.spring.internal.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringTokenizer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The fields of a form or a query, before a charset is chosen for them.
 *
 * @param bytes the names and values without their escapes. Each character stands for one byte.
 */
public record FormFields(Map<String, List<String>> bytes) {

    public static final FormFields NONE = new FormFields(Map.of());

    public static FormFields ofForm(byte[] form) {
        return ofForm(form, Long.MAX_VALUE);
    }

    /** Leaves out the values after the first {@code maxValues}. */
    public static FormFields ofForm(byte[] form, long maxValues) {
        Map<String, List<String>> fields = new LinkedHashMap<>();
        StringTokenizer pairs = new StringTokenizer(new String(form, ISO_8859_1), "&");
        for (long i = 0; i < maxValues && pairs.hasMoreTokens(); i++) {
            String[] parts = pairs.nextToken().split("=", 2);
            fields.computeIfAbsent(unescape(parts[0]), name -> new ArrayList<>(1))
                    .add(parts.length == 1 ? "" : unescape(parts[1]));
        }
        return new FormFields(fields);
    }

    public static FormFields ofQuery(@Nullable String query) {
        return query == null ? NONE : ofForm(query.getBytes(UTF_8));
    }

    public Map<String, List<String>> decode(Charset charset) {
        Map<String, List<String>> decoded = new LinkedHashMap<>();
        bytes.forEach((name, values) -> {
            List<String> texts = decoded.computeIfAbsent(decode(name, charset), unused -> new ArrayList<>());
            values.forEach(value -> texts.add(decode(value, charset)));
        });
        return decoded;
    }

    /** Returns whether every name and value is valid in the charset, so that decoding loses no byte. */
    public boolean isText(Charset charset) {
        return bytes.isEmpty()
                || Stream.concat(
                                bytes.keySet().stream(), bytes.values().stream().flatMap(List::stream))
                        .allMatch(each -> RequestContent.isText(each.getBytes(ISO_8859_1), charset));
    }

    public int valueCount() {
        return bytes.values().stream().mapToInt(List::size).sum();
    }

    private static String decode(String bytes, Charset charset) {
        return new String(bytes.getBytes(ISO_8859_1), charset);
    }

    /** Text with a malformed escape, such as "50%", stays as it was sent. */
    private static String unescape(String text) {
        try {
            return URLDecoder.decode(text, ISO_8859_1);
        } catch (IllegalArgumentException e) {
            return text;
        }
    }
}
