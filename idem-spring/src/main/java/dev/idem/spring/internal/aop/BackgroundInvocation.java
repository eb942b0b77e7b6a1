package dev.idem.spring.internal.aop;

import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.TargetSource;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AdvisedSupport;
import org.springframework.aop.framework.AopContext;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.framework.ReflectiveMethodInvocation;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.target.SingletonTargetSource;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.util.ReflectionUtils;

/**
 * Calls a method of a bean for work that has no caller, with the advice of its proxies but for two kinds. Method security has passed
 * the first call, whose credentials are not stored. With {@code Async}, Idem would not see the method end.
 */
public final class BackgroundInvocation {

    private final Object bean;
    private final GuardedMethod method;
    private final List<Advisor> advisors = new ArrayList<>();
    private final TargetSource targets;
    private final List<Object> interceptors;

    public BackgroundInvocation(Object bean, GuardedMethod method) {
        this.bean = bean;
        this.method = method;
        TargetSource innermost = new SingletonTargetSource(bean);
        for (Object each = bean; each instanceof Advised proxy; each = AopProxyUtils.getSingletonTarget(proxy)) {
            if (proxy.isExposeProxy()) {
                advisors.add(new DefaultPointcutAdvisor(exposing(proxy)));
            }
            Stream.of(proxy.getAdvisors())
                    .filter(advisor ->
                            AdviceKind.of(advisor) != AdviceKind.SECURITY && AdviceKind.of(advisor) != AdviceKind.ASYNC)
                    .forEach(advisors::add);
            innermost = proxy.getTargetSource();
        }
        AdvisedSupport chain = new AdvisedSupport();
        chain.setTargetSource(innermost);
        chain.addAdvisors(advisors);
        this.targets = innermost;
        this.interceptors = chain.getInterceptorsAndDynamicInterceptionAdvice(method.method(), method.type());
    }

    /** Returns null if no transaction advice applies to the method. */
    public @Nullable DeclaredTransaction transaction(BeanFactory beans) {
        return advisors.stream()
                .filter(advisor -> AdviceKind.applies(advisor, method))
                .map(advisor -> DeclaredTransaction.of(beans, advisor.getAdvice(), method.method(), method.type()))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    /**
     * Makes one call.
     *
     * @param first stands outside all advice, and {@code last} directly around the method
     */
    public void invoke(@Nullable Object[] arguments, MethodInterceptor first, MethodInterceptor last) throws Throwable {
        List<Object> chain = new ArrayList<>(interceptors.size() + 2);
        chain.add(first);
        chain.addAll(interceptors);
        chain.add(last);
        Object target = Objects.requireNonNull(targets.getTarget());
        try {
            new ReflectiveMethodInvocation(bean, target, method.method(), arguments, method.type(), chain) {}.proceed();
        } finally {
            targets.releaseTarget(target);
        }
    }

    /** Does for {@link AopContext#currentProxy} what the proxy itself would. Spring has no public way to set it. */
    private static MethodInterceptor exposing(Object proxy) {
        Method set =
                Objects.requireNonNull(ReflectionUtils.findMethod(AopContext.class, "setCurrentProxy", Object.class));
        ReflectionUtils.makeAccessible(set);
        return call -> {
            Object before = set.invoke(null, proxy);
            try {
                return call.proceed();
            } finally {
                set.invoke(null, before);
            }
        };
    }
}
