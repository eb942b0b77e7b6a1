package dev.idem.spi.content;

/** The parts of a call's content that were digested without being loaded, such as an entity's lazy associations. */
public interface UnloadedParts {
    UnloadedParts NONE = () -> {};

    /** Notes which of them the call has loaded, so that the same objects keep their digest. It does not throw. */
    void callHasEnded();

    default boolean isEmpty() {
        return equals(NONE);
    }

    default UnloadedParts and(UnloadedParts others) {
        if (isEmpty() || others.isEmpty()) {
            return isEmpty() ? others : this;
        }
        return () -> {
            callHasEnded();
            others.callHasEnded();
        };
    }
}
