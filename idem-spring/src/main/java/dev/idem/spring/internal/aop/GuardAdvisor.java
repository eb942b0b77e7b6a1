package dev.idem.spring.internal.aop;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.util.List;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.support.StaticMethodMatcherPointcutAdvisor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * Makes Spring proxy the beans that have annotated methods, and marks the place of the gate for the {@link AdviceArranger},
 * which replaces it. It is made early, so it holds nothing but a lazy reference.
 */
public final class GuardAdvisor extends StaticMethodMatcherPointcutAdvisor implements SmartInitializingSingleton {

    private static final long serialVersionUID = 1L;

    /** Inside method security, which ends at 600, and outside transactions and caching. */
    private static final int ORDER = Ordered.LOWEST_PRECEDENCE - 1000;

    private static final List<Class<? extends Annotation>> ANNOTATIONS =
            List.of(Idempotent.class, DistributedLock.class);

    private final transient Supplier<GuardedMethods> once;

    public GuardAdvisor(Supplier<GuardedMethods> methods) {
        this.once = SingletonSupplier.of(methods);
        setOrder(ORDER);
        setClassFilter(type -> AnnotationUtils.isCandidateClass(type, ANNOTATIONS));
        setAdvice((MethodInterceptor) invocation -> {
            throw GuardedMethod.of(
                            invocation.getMethod(),
                            requireNonNull(invocation.getThis()).getClass())
                    .refuse(
                            "it was called while the post-processors were still being made.",
                            "Do not let a BeanPostProcessor depend on its bean.");
        });
    }

    /** So that no first call waits for the reference on an event loop. */
    @Override
    public void afterSingletonsInstantiated() {
        requireNonNull(once.get());
    }

    @Override
    public boolean matches(Method method, Class<?> targetClass) {
        return isGuarded(GuardedMethod.of(method, targetClass));
    }

    GuardedMethods methods() {
        return once.get();
    }

    static List<GuardedMethod> guardedMethodsOf(Class<?> beanType) {
        Class<?> type = ClassUtils.getUserClass(beanType);
        if (!AnnotationUtils.isCandidateClass(type, ANNOTATIONS)) {
            return List.of();
        }
        return MethodIntrospector.selectMethods(
                        type, (ReflectionUtils.MethodFilter) method -> isGuarded(new GuardedMethod(method, type)))
                .stream()
                .map(method -> new GuardedMethod(method, type))
                .toList();
    }

    private static boolean isGuarded(GuardedMethod guarded) {
        return ANNOTATIONS.stream().anyMatch(type -> AnnotatedElementUtils.hasAnnotation(guarded.method(), type));
    }
}
