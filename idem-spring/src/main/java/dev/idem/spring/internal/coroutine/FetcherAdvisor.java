package dev.idem.spring.internal.coroutine;

import static dev.idem.SetupException.Kind.FINAL_METHOD;

import dev.idem.SetupException;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.reactor.Monos;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.autoproxy.AutoProxyUtils;
import org.springframework.aop.support.StaticMethodMatcherPointcutAdvisor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.KotlinDetector;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.stereotype.Controller;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Keeps the caller of GraphQL's unguarded suspend functions. Any of them may call a guarded service after a suspension, and without
 * its caller one user would get another's result. Spring for GraphQL lets nobody choose their context, so this takes a proxy.
 */
public final class FetcherAdvisor extends StaticMethodMatcherPointcutAdvisor implements SmartInitializingSingleton {

    private static final List<String> MAPPINGS = List.of(
            "org.springframework.graphql.data.method.annotation.SchemaMapping",
            "org.springframework.graphql.data.method.annotation.BatchMapping",
            "org.springframework.graphql.data.method.annotation.GraphQlExceptionHandler",
            "org.springframework.graphql.data.federation.EntityMapping");

    private final transient ConfigurableListableBeanFactory beans;
    private final transient Predicate<String> usesGuards;

    /**
     * Makes the advisor.
     *
     * @param usesGuards says whether the bean of a name can reach a guarded call
     */
    public FetcherAdvisor(
            ConfigurableListableBeanFactory beans,
            Predicate<String> usesGuards,
            SubscribedCoroutines coroutines,
            Supplier<Callers> callers) {
        this.beans = beans;
        this.usesGuards = usesGuards;
        setOrder(HIGHEST_PRECEDENCE);
        setClassFilter(type -> KotlinDetector.isKotlinType(type) && canBeProxied(type));
        setAdvice(SuspendingCalls.adding(
                subscriber -> coroutines.contextFor(subscriber, () -> ofThisThread(callers.get()))));
    }

    /** Finds the caller of an operation that has no HTTP request, such as one on a servlet container's WebSocket. */
    private static Callers.@Nullable Binding ofThisThread(Callers callers) {
        if (Callers.bound() != null || Monos.isOnEventLoop()) {
            return Callers.bound();
        }
        try {
            return new Callers.Binding(null, callers.get());
        } catch (RuntimeException e) {
            // A fetcher with no guarded call must not fail for this. A guarded call asks the resolver again.
            return null;
        }
    }

    @Override
    public boolean matches(Method method, Class<?> type) {
        return isUnguardedFetcher(ClassUtils.getMostSpecificMethod(method, type));
    }

    @Override
    public void afterSingletonsInstantiated() {
        for (String name : beans.getBeanNamesForAnnotation(Controller.class)) {
            Class<?> target = AutoProxyUtils.determineTargetClass(beans, name);
            Class<?> type = target == null ? Object.class : ClassUtils.getUserClass(target);
            if (methodsOf(type).anyMatch(FetcherAdvisor::isUnguardedFetcher)
                    && !canBeProxied(type)
                    && usesGuards.test(name)) {
                throw new SetupException(
                        FINAL_METHOD,
                        "The GraphQL controller " + type.getName()
                                + " has a suspend function and uses a guarded bean, but it"
                                + " is final or has a final function, so Idem cannot keep its caller across a suspension.",
                        "Declare the class and its functions open, as the compiler plugin kotlin-spring does.");
            }
        }
    }

    /** A final function would run on the proxy, whose fields are all null. */
    private static boolean canBeProxied(Class<?> type) {
        return !Modifier.isFinal(type.getModifiers())
                && methodsOf(type)
                        .map(Method::getModifiers)
                        .noneMatch(
                                each -> Modifier.isFinal(each) && Modifier.isPublic(each) && !Modifier.isStatic(each));
    }

    private static Stream<Method> methodsOf(Class<?> type) {
        return Stream.of(ReflectionUtils.getUniqueDeclaredMethods(type, ReflectionUtils.USER_DECLARED_METHODS));
    }

    private static boolean isUnguardedFetcher(Method method) {
        if (!KotlinDetector.isSuspendingFunction(method)) {
            return false;
        }
        MergedAnnotations annotations = MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY);
        return MAPPINGS.stream().anyMatch(annotations::isPresent)
                && !annotations.isPresent(Idempotent.class)
                && !annotations.isPresent(DistributedLock.class);
    }
}
