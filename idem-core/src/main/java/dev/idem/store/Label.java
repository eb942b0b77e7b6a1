package dev.idem.store;

/** What an operator can read of a record that is running or in doubt. It plays no part in matching. */
public record Label(String namespace, String operation, String caller, String key) {

    public static final int MAX_LENGTH = 255;

    /** Cuts each part to length, and masks what would break a log line or a text column. */
    public Label {
        namespace = readable(namespace);
        operation = readable(operation);
        caller = readable(caller);
        key = readable(key);
    }

    public static String readable(String text) {
        String cut = text.length() > MAX_LENGTH ? text.substring(0, MAX_LENGTH) : text;
        for (int i = 0; i < cut.length(); i++) {
            char c = cut.charAt(i);
            if (Character.isISOControl(c) || Character.isSurrogate(c) || c == '\u2028' || c == '\u2029') {
                cut = cut.replace(c, '?');
            }
        }
        return cut;
    }

    @Override
    public String toString() {
        return operation + " (key '" + key + "', caller '" + caller + "')";
    }
}
