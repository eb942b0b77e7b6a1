package dev.idem.spi.content;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Collection;
import java.util.HashMap;
import java.util.Map;

/** The fields that are not content, as a tree made from dotted paths. A path passes through arrays. */
public final class IgnoredFields {

    public static final IgnoredFields NONE = new IgnoredFields();

    private final Map<String, IgnoredFields> children = new HashMap<>();
    private boolean whole;
    private int longestName;

    private IgnoredFields() {}

    public static IgnoredFields of(Collection<String> paths) {
        IgnoredFields root = new IgnoredFields();
        for (String path : paths) {
            IgnoredFields node = root;
            for (String name : path.split("\\.", -1)) {
                node.longestName = Math.max(node.longestName, name.length());
                node = node.children.computeIfAbsent(name, unused -> new IgnoredFields());
            }
            node.whole = true;
        }
        return root;
    }

    public boolean isEmpty() {
        return children.isEmpty();
    }

    /** Returns whether a path ends here, so that all below is ignored. */
    public boolean isWhole() {
        return whole;
    }

    public IgnoredFields below(String name) {
        return children.getOrDefault(name, NONE);
    }

    /** The same for a name in UTF-8. One that is too long to match, at three bytes a character, is not decoded. */
    IgnoredFields below(byte[] name, int from, int length) {
        return isEmpty() || length > 3 * longestName ? NONE : below(new String(name, from, length, UTF_8));
    }
}
