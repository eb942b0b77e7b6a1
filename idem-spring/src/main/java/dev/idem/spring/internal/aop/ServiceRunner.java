package dev.idem.spring.internal.aop;

import dev.idem.Caller;
import dev.idem.spi.Call;
import dev.idem.spring.internal.method.GuardSpec;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/**
 * Runs one call of a guarded service in place of {@link ServiceAdapter}, which has found its key, caller and content. An
 * adapter puts one on the invocation if a listener container or a gRPC server is calling the service.
 */
public interface ServiceRunner {

    /** The name of the invocation's user attribute. */
    String ATTRIBUTE = ServiceRunner.class.getName();

    /** The arguments are those of {@link MethodCall#guard}. */
    @Nullable
    Object run(GuardSpec spec, MethodInvocation invocation, Call call, @Nullable Caller innerCaller) throws Throwable;
}
