package dev.idem.spring.internal.aop;

import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.tx.DynamicDataSourceTransactions;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.SmartInstantiationAwareBeanPostProcessor;

/**
 * Puts Idem's advice in its places in each proxy, which order values cannot do: it needs several, and some advice is added
 * with no regard to order. It is not ordered itself, so that it runs after the post-processors that make proxies.
 */
public final class AdviceArranger implements SmartInstantiationAwareBeanPostProcessor {

    private static final MethodInterceptor OUTSIDE_DS_TRANSACTION = DynamicDataSourceTransactions::outsideAdvice;
    private static final MethodInterceptor INSIDE_DS_TRANSACTION = DynamicDataSourceTransactions::insideAdvice;

    private final BeanFactory beans;
    private final Map<GuardedMethod, AdviceChain.Layout> layouts = new ConcurrentHashMap<>();

    /** The names of the beans that have each method. */
    private final Map<GuardedMethod, Set<String>> owners = new ConcurrentHashMap<>();

    public AdviceArranger(BeanFactory beans) {
        this.beans = beans;
    }

    /** A bean in a circular reference is proxied early, and its proxy passes no later post-processing. */
    @Override
    public Object getEarlyBeanReference(Object bean, String name) {
        return postProcessAfterInitialization(bean, name);
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        arrange(bean, name);
        proxiesOf(bean).forEach(AdviceArranger::followDynamicDataSource);
        return bean;
    }

    /** Returns null if no bean with this method has been made yet. */
    AdviceChain.@Nullable Layout layoutOf(GuardedMethod guarded) {
        return layouts.get(guarded);
    }

    Set<String> ownersOf(GuardedMethod guarded) {
        return Set.copyOf(owners.getOrDefault(guarded, Set.of()));
    }

    /** Returns false if the bean has no proxy that guards it. It does nothing the second time. */
    boolean arrange(Object bean, String name) {
        boolean arranged = false;
        for (Advised proxy : proxiesOf(bean)) {
            for (Advisor advisor : proxy.getAdvisors()) {
                arranged |= advisor instanceof AdviceChain.IdemAdvisor;
                if (advisor instanceof GuardAdvisor marker) {
                    // With two proxy creators, each proxy has all the advice. A second guard would wait for the first.
                    if (!arranged) {
                        arrange(proxy, marker, name);
                    }
                    proxy.removeAdvisor(marker);
                    arranged = true;
                }
            }
        }
        return arranged;
    }

    /** Notes that a bean has the method. Returns what tells it from other beans that have it, or null while there are none. */
    Supplier<@Nullable String> noteOwner(GuardedMethod guarded, String beanName) {
        // An inner bean, or an object that the application has had initialized, has no name that lasts.
        if (!beans.containsBean(beanName)) {
            return () -> null;
        }
        String name =
                ScopedProxyUtils.isScopedTarget(beanName) ? ScopedProxyUtils.getOriginalBeanName(beanName) : beanName;
        Set<String> names = owners.computeIfAbsent(guarded, unused -> ConcurrentHashMap.newKeySet());
        names.add(name);
        return () -> names.size() > 1 ? name : null;
    }

    private void arrange(Advised proxy, GuardAdvisor marker, String name) {
        for (GuardedMethod guarded : GuardedMethod.allOf(AopProxyUtils.ultimateTargetClass(proxy))) {
            layouts.merge(
                    guarded,
                    new AdviceChain(beans, proxy, marker, guarded).arrange(noteOwner(guarded, name)),
                    (known, other) -> known.resultIsFinal() ? other : known);
        }
    }

    /** This applies to unguarded beans too, since any bean's transaction may be around a guarded call, or inside one. */
    private static void followDynamicDataSource(Advised proxy) {
        Advisor[] advisors = proxy.getAdvisors();
        for (int i = advisors.length - 1; i >= 0; i--) {
            // A proxy comes here again when another bean's factory method returns it.
            if (advisors[i] instanceof PointcutAdvisor advisor
                    && DynamicDataSourceTransactions.isTransactionAdvisor(advisor)
                    && (i == 0 || !OUTSIDE_DS_TRANSACTION.equals(advisors[i - 1].getAdvice()))) {
                proxy.addAdvisor(i + 1, new DefaultPointcutAdvisor(advisor.getPointcut(), INSIDE_DS_TRANSACTION));
                proxy.addAdvisor(i, new DefaultPointcutAdvisor(advisor.getPointcut(), OUTSIDE_DS_TRANSACTION));
            }
        }
    }

    /** Returns the proxies around a bean, from the outside in. */
    private static List<Advised> proxiesOf(Object bean) {
        return Stream.iterate(bean, Advised.class::isInstance, AopProxyUtils::getSingletonTarget)
                .map(Advised.class::cast)
                .toList();
    }
}
