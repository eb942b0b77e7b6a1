package dev.idem.spring.internal.aop;

import dev.idem.Caller;
import dev.idem.engine.Engine;
import dev.idem.internal.CallerScope;
import dev.idem.internal.attempt.Pending;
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

    static MethodInterceptor spare(Engine engine, MethodInterceptor advice) {
        return invocation -> {
            if (!REACTOR || !Schedulers.isInNonBlockingThread()) {
                return advice.invoke(invocation);
            }
            Caller named = CallerScope.current();
            return Monos.offload(engine, () -> Pending.of(CallerScope.run(named, () -> advice.invoke(invocation))))
                    .toFuture()
                    .thenCompose(Pending::end);
        };
    }

    /** Goes on with a call that may have changed threads. Aspects further in look for it on theirs. */
    static @Nullable Object proceed(MethodInvocation invocation) throws Throwable {
        return ExposeInvocationInterceptor.INSTANCE.invoke(invocation);
    }
}
