package dev.idem.spring.advice;

import java.util.Arrays;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.Advisor;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.interceptor.AsyncExecutionInterceptor;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.transaction.interceptor.TransactionInterceptor;

/**
 * Puts a guarded bean's advice in the order security, validation, guard, transaction, which order values cannot do:
 * validation is always added last. It is not ordered, so that it runs after the post-processors that make proxies.
 */
public final class AdviceOrder implements BeanPostProcessor {

    private static final String OPEN = AdviceOrder.class.getName();
    private static final Set<String> VALIDATION =
            Set.of("org.springframework.validation.beanvalidation.MethodValidationInterceptor");

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof Advised proxy && indexOf(proxy, GuardAdvisor.class::isInstance) >= 0) {
            GuardAdvisor.sitesOf(AopProxyUtils.ultimateTargetClass(bean)).forEach(site -> arrange(bean, site));
        }
        return bean;
    }

    /** Marks a call whose transaction Idem has begun, so that Spring's advice does not begin a second. */
    static void skip(TransactionInterceptor replaced, MethodInvocation invocation) {
        ((ProxyMethodInvocation) invocation).setUserAttribute(OPEN, replaced);
    }

    /** Returns false if the bean has no guard. It does nothing the second time. */
    static boolean arrange(Object bean, Site site) {
        if (!(bean instanceof Advised proxy)) {
            return false;
        }
        if (indexOf(proxy, GuardAdvisor.class::isInstance) < 0) {
            Object inner = AopProxyUtils.getSingletonTarget(bean);
            return inner != null && arrange(inner, site);
        }
        for (Advisor advisor : proxy.getAdvisors()) {
            if (advisor.getAdvice() instanceof TransactionInterceptor transactions
                    && advisor instanceof PointcutAdvisor pointcut) {
                moveGuardBefore(proxy, advisor, site);
                proxy.replaceAdvisor(advisor, new DefaultPointcutAdvisor(pointcut.getPointcut(), (MethodInterceptor)
                        call -> transactions.equals(((ProxyMethodInvocation) call).getUserAttribute(OPEN))
                                ? call.proceed()
                                : transactions.invoke(call)));
            }
        }
        validateBeforeGuard(proxy);
        carryCallerPastAsync(proxy);
        return true;
    }

    private static void moveGuardBefore(Advised proxy, Advisor transactions, Site site) {
        int guard = indexOf(proxy, GuardAdvisor.class::isInstance);
        int target = proxy.indexOf(transactions);
        if (target > guard) {
            return;
        }
        Advisor[] advisors = proxy.getAdvisors();
        if (Arrays.stream(advisors, target, guard)
                .anyMatch(each -> each.getAdvice().getClass().getName().startsWith("org.springframework.security."))) {
            throw site.refuse(
                    "transactions begin before method security, and the guard must stand between them.",
                    "Leave the order of @EnableTransactionManagement at its default.");
        }
        proxy.removeAdvisor(guard);
        proxy.addAdvisor(target, advisors[guard]);
    }

    /** A copy, so that the original still checks return values inside the transaction. */
    private static void validateBeforeGuard(Advised proxy) {
        int guard = indexOf(proxy, GuardAdvisor.class::isInstance);
        int validation =
                indexOf(proxy, each -> ReturnTypes.isAnyOf(each.getAdvice().getClass(), VALIDATION));
        if (validation > guard) {
            Advisor[] advisors = proxy.getAdvisors();
            proxy.addAdvisor(
                    guard,
                    new DefaultPointcutAdvisor((GuardAdvisor) advisors[guard], advisors[validation].getAdvice()));
        }
    }

    private static void carryCallerPastAsync(Advised proxy) {
        int async = indexOf(proxy, each -> each.getAdvice() instanceof AsyncExecutionInterceptor);
        if (async >= 0 && indexOf(proxy, each -> each.getAdvice() instanceof AsyncCaller) < 0) {
            GuardAdvisor guard = (GuardAdvisor) proxy.getAdvisors()[indexOf(proxy, GuardAdvisor.class::isInstance)];
            new AsyncCaller(guard::currentCaller).surround(proxy, async, guard);
        }
    }

    private static int indexOf(Advised proxy, Predicate<Advisor> test) {
        Advisor[] advisors = proxy.getAdvisors();
        return IntStream.range(0, advisors.length)
                .filter(i -> test.test(advisors[i]))
                .findFirst()
                .orElse(-1);
    }
}
