package dev.idem.spring.internal.aop;

import static dev.idem.SetupException.Kind.PROXY_BYPASSED;
import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.method.GuardedMethod;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.support.StaticMethodMatcherPointcutAdvisor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.core.Ordered;
import org.springframework.util.function.SingletonSupplier;

/**
 * Makes Spring proxy the beans that have annotated methods, and marks the place where Idem's advice begins (the gate of
 * {@link AdviceChain}). The {@link AdviceArranger} then replaces it. It is made early, so it holds nothing but a lazy reference.
 */
public final class GuardAdvisor extends StaticMethodMatcherPointcutAdvisor implements SmartInitializingSingleton {

    /** Inside method security, which ends at 600, and outside transactions and caching. */
    private static final int ORDER = Ordered.LOWEST_PRECEDENCE - 1000;

    private final transient Supplier<GuardedMethods> methods;

    public GuardAdvisor(Supplier<GuardedMethods> methods) {
        this.methods = SingletonSupplier.of(methods);
        setOrder(ORDER);
        setClassFilter(GuardedMethod::mayBeIn);
        setAdvice((MethodInterceptor) invocation -> {
            GuardedMethod early = GuardedMethod.of(
                    invocation.getMethod(), requireNonNull(invocation.getThis()).getClass());
            throw early.refuse(
                    PROXY_BYPASSED,
                    "it was called while Spring was still creating its BeanPostProcessors.",
                    "Do not let a BeanPostProcessor depend on this method's bean.");
        });
    }

    /** Resolves the reference at start-up, so that no first call waits for it on an event loop. */
    @Override
    public void afterSingletonsInstantiated() {
        requireNonNull(methods.get());
    }

    @Override
    public boolean matches(Method method, Class<?> targetClass) {
        GuardedMethod guarded = GuardedMethod.of(method, targetClass);
        boolean annotated = guarded.isAnnotated();
        if (annotated && Modifier.isFinal(guarded.type().getModifiers())) {
            // Spring is about to fail at making a subclass, with an error that does not name the annotation.
            guarded.requireInterceptable();
        }
        return annotated;
    }

    GuardedMethods methods() {
        return methods.get();
    }
}
