package dev.idem.spring.internal.aop;

import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;

/** Guards one kind of method. It finds the key, the caller and the content, and decides nothing about claims. */
public interface MethodAdapter {

    /**
     * Returns the advice for a method, or null if the method is of another kind.
     *
     * @throws dev.idem.SetupException if it is of this kind but cannot be guarded
     */
    @Nullable
    MethodInterceptor adviceFor(GuardSpec spec);

    /** Returns whether remote calls come to the method, so that a bare annotation on it stands for {@code from = HEADER}. */
    default boolean servesRpc(GuardedMethod guarded) {
        return false;
    }

    /** Returns a method's whole advice, lock and guard, with whatever this adapter puts around it. */
    default MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        return advice;
    }
}
