package dev.idem.spring;

import dev.idem.Caller;

/**
 * Sets the application's own idea of who is calling, for work that Idem runs with no request: a resumed call, or an outbox handler.
 * Declare one as a bean if your code or your {@code DataSource} finds the tenant in a thread-local.
 */
@FunctionalInterface
public interface CallerScope {

    /**
     * Is called on the work's thread, before any advice or transaction of the method.
     *
     * @param caller who made the first call, or added the entry
     * @return what clears it again, once the method has ended
     */
    AutoCloseable enter(Caller caller);
}
