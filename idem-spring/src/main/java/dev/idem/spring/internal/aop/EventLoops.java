package dev.idem.spring.internal.aop;

import dev.idem.Caller;
import dev.idem.spi.CallContext;
import dev.idem.spi.Engine;
import dev.idem.spi.Task;
import dev.idem.spring.internal.reactor.Monos;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.interceptor.ExposeInvocationInterceptor;
import org.springframework.util.ClassUtils;
import reactor.core.scheduler.Schedulers;

/** Moves the advice of a method that returns a stage off Reactor's event loops, since it may wait. */
final class EventLoops {
    private static final boolean REACTOR =
            ClassUtils.isPresent("reactor.core.scheduler.Schedulers", EventLoops.class.getClassLoader());

    private EventLoops() {}

    static MethodInterceptor offload(Engine engine, MethodInterceptor advice) {
        return invocation -> {
            if (!REACTOR || !Schedulers.isInNonBlockingThread()) {
                return advice.invoke(invocation);
            }
            Caller named = CallContext.current().caller();
            return Monos.offload(engine, () -> Task.Async.of(CallContext.runAs(named, () -> advice.invoke(invocation))))
                    .toFuture()
                    .thenCompose(Task.Async::end);
        };
    }

    /** Goes on with a call that may have changed threads. AspectJ advice further in looks the invocation up on its thread. */
    static @Nullable Object proceed(MethodInvocation invocation) throws Throwable {
        return ExposeInvocationInterceptor.INSTANCE.invoke(invocation);
    }
}
