package dev.idem.spring.internal.request;

import dev.idem.spring.internal.method.GuardSpec;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/** Reads the key or token of the request that a service serves, by the rules that hold for a handler. */
public interface RequestKeys {

    /** Returns null if the method does not take its key from a request. */
    @Nullable
    Reader readerFor(GuardSpec spec);

    /** Notes that a guarded service has failed, whatever its key, in the request that this thread serves. */
    void noteFailure();

    /** Reads the key for the calls of one method. */
    interface Reader {

        /**
         * Returns null if the key is optional and absent.
         *
         * @throws dev.idem.IdemException if the caller is unknown, or the key is missing or malformed
         */
        @Nullable
        RequestKey read(MethodInvocation invocation);
    }
}
