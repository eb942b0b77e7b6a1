package dev.idem.spring.advice;

import dev.idem.Caller;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.Pointcuts;

/** Takes the caller of an {@code @Async} method along to its thread, where the guard runs. */
record AsyncCaller(Supplier<Caller> callers) implements MethodInterceptor {

    private static final String CALLER = AsyncCaller.class.getName();

    /** Puts this before the advisor at the index, and its other half behind. */
    void surround(Advised proxy, int index, Pointcut guarded) {
        Pointcut both = Pointcuts.intersection(guarded, ((PointcutAdvisor) proxy.getAdvisors()[index]).getPointcut());
        proxy.addAdvisor(index + 1, new DefaultPointcutAdvisor(both, (MethodInterceptor) call ->
                Callers.within(null, (Caller) ((ProxyMethodInvocation) call).getUserAttribute(CALLER), call::proceed)));
        proxy.addAdvisor(index, new DefaultPointcutAdvisor(both, this));
    }

    @Override
    public @Nullable Object invoke(MethodInvocation call) throws Throwable {
        ((ProxyMethodInvocation) call).setUserAttribute(CALLER, callers.get());
        return call.proceed();
    }
}
