package dev.idem.spring.advice;

import dev.idem.engine.Engine;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.tx.MethodTransaction;
import java.lang.reflect.Method;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.NoSuchBeanDefinitionException;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.MethodClassKey;
import org.springframework.core.env.Environment;

/** Builds each annotated method's advice once, at start-up, so that a bad one stops the application. */
public final class GuardedMethods implements SmartInitializingSingleton {

    private final ConfigurableListableBeanFactory beans;
    final Engine engine;
    private final List<Adapter> adapters;
    private final Map<Site, GuardSpec> specs = new ConcurrentHashMap<>();
    private final Map<MethodClassKey, MethodInterceptor> advice = new ConcurrentHashMap<>();

    /** The first adapter that takes a method guards it. */
    public GuardedMethods(ConfigurableListableBeanFactory beans, Engine engine, List<Adapter> adapters) {
        this.beans = beans;
        this.engine = engine;
        this.adapters = adapters;
    }

    /** Goes by the types of all beans, so that lazy and scoped ones are checked too. */
    @Override
    public void afterSingletonsInstantiated() {
        for (String name : beans.getBeanNamesForType(Object.class, true, false)) {
            Object bean = beans.containsSingleton(name) && !beans.isFactoryBean(name) ? beans.getSingleton(name) : null;
            Class<?> type = bean != null ? AopProxyUtils.ultimateTargetClass(bean) : beans.getType(name, false);
            for (Site site : type == null ? List.<Site>of() : GuardAdvisor.sitesOf(type)) {
                site.requireInterceptable();
                adviceFor(site.method(), site.type());
                // A bean in a circular reference was proxied early, where no post-processor saw the proxy.
                if (bean != null && !AdviceOrder.arrange(bean, site)) {
                    throw site.refuse(
                            "the bean '" + name + "' has no proxy that guards it.",
                            "Let Spring create the bean, after the post-processors and not as a dependency of one.");
                }
            }
        }
    }

    public Collection<GuardSpec> all() {
        return specs.values();
    }

    MethodInterceptor adviceFor(Method method, Class<?> type) {
        MethodClassKey key = new MethodClassKey(method, type);
        MethodInterceptor known = advice.get(key);
        if (known != null) {
            return known;
        }
        // Not computeIfAbsent: building may create beans, which may call guarded methods.
        MethodInterceptor built = build(Site.of(method, type));
        return Objects.requireNonNullElse(advice.putIfAbsent(key, built), built);
    }

    private MethodInterceptor build(Site site) {
        UnaryOperator<String> placeholders = beans.getBean(Environment.class)::resolveRequiredPlaceholders;
        Idempotent idempotent = site.find(Idempotent.class);
        DistributedLock lock = site.find(DistributedLock.class);
        MethodInterceptor guard = idempotent == null ? EventLoops::proceed : guard(site, idempotent, placeholders);
        MethodInterceptor whole = lock == null ? guard : new LockAdvice(engine, site, lock, placeholders, guard);
        if (Deferral.of(site.returnType()) == Deferral.STAGE) {
            whole = EventLoops.spare(engine, whole);
        }
        for (Adapter adapter : adapters) {
            whole = adapter.around(site, whole);
        }
        return whole;
    }

    private MethodInterceptor guard(Site site, Idempotent annotation, UnaryOperator<String> placeholders) {
        GuardSpec spec =
                new GuardSpec(site, annotation, engine.settings().defaults(), placeholders, transactionOf(site));
        specs.put(site, spec);
        return adapters.stream()
                .map(adapter -> adapter.adviceFor(spec))
                .filter(Objects::nonNull)
                .findFirst()
                .orElseThrow();
    }

    private @Nullable MethodTransaction transactionOf(Site site) {
        try {
            return MethodTransaction.of(beans, site.method(), site.type());
        } catch (NoSuchBeanDefinitionException e) {
            throw site.refuse(
                    "its transaction manager is not clear: " + e.getMessage() + ".",
                    "Name one in @Transactional, or mark one as @Primary.");
        }
    }
}
