package dev.idem.spring.internal.http;

import org.jspecify.annotations.Nullable;

/** Renders a handler's response just before its transaction commits, so that the response can commit with the rows. */
public interface EarlyRenderer {

    /** Renders the body into the attempt's, and returns the head. Returns null if the response is known only later, as a page is. */
    @Nullable
    StoredResponse render(@Nullable Object result, @Nullable Object[] arguments) throws Exception;

    /** Takes back what was rendered, because the commit failed. */
    void discard();
}
