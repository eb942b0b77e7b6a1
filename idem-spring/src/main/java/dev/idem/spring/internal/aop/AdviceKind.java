package dev.idem.spring.internal.aop;

import dev.idem.spring.internal.method.GuardedMethod;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.springframework.aop.Advisor;
import org.springframework.aop.IntroductionAdvisor;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.aspectj.AbstractAspectJAdvice;
import org.springframework.aop.support.MethodMatchers;

/** The advice of other libraries that Idem must know in order to find its place in a proxy. */
enum AdviceKind {
    ASYNC("org.springframework.aop.interceptor.AsyncExecutionInterceptor"),
    EXPOSE_INVOCATION("org.springframework.aop.interceptor.ExposeInvocationInterceptor"),
    SECURITY("org.springframework.security."),
    VALIDATION("org.springframework.validation.beanvalidation.MethodValidationInterceptor"),
    CACHE("org.springframework.cache.interceptor.CacheInterceptor"),
    RETRY(
            "org.springframework.retry.",
            "org.springframework.resilience.retry.",
            "io.github.resilience4j.spring6.retry."),
    /** Circuit breakers and limiters, which count failures and may answer one with a fallback. */
    BREAKER("io.github.resilience4j.", "com.alibaba.csp.sentinel."),
    /** The advice of dynamic-datasource's {@code @DS}. */
    ROUTING("com.baomidou.dynamic.datasource.aop.DynamicDataSourceAnnotationInterceptor"),
    OTHER;

    @SuppressWarnings("ImmutableEnumChecker")
    private final List<String> classPrefixes;

    AdviceKind(String... classPrefixes) {
        this.classPrefixes = List.of(classPrefixes);
    }

    /** Goes by names, since these libraries may be absent. */
    static AdviceKind of(Advisor advisor) {
        Object advice = advisor.getAdvice();
        Class<?> type = advice instanceof AbstractAspectJAdvice aspect
                ? aspect.getAspectJAdviceMethod().getDeclaringClass()
                : advice.getClass();
        List<String> names = Stream.<Class<?>>iterate(type, Objects::nonNull, Class::getSuperclass)
                .map(Class::getName)
                .toList();
        return Stream.of(values())
                .filter(kind -> kind.classPrefixes.stream()
                        .anyMatch(prefix -> names.stream().anyMatch(name -> name.startsWith(prefix))))
                .findFirst()
                .orElse(OTHER);
    }

    /** Returns whether the advisor may apply to the method. One that looks at the arguments counts. */
    static boolean applies(Advisor advisor, GuardedMethod guarded) {
        if (advisor.getClass().getName().startsWith("org.springframework.retry.annotation.RetryConfiguration")) {
            // The pointcut of spring-retry matches every method of a class that has one with a retry.
            return guarded.hasOnMethodOrClass("org.springframework.retry.annotation.Retryable");
        }
        if (advisor instanceof PointcutAdvisor matching) {
            Pointcut pointcut = matching.getPointcut();
            return pointcut.getClassFilter().matches(guarded.type())
                    && MethodMatchers.matches(pointcut.getMethodMatcher(), guarded.method(), guarded.type(), false);
        }
        return !(advisor instanceof IntroductionAdvisor);
    }

    /** Returns whether such advice calls the method once at most, and does not put another result in its place. */
    boolean isPassive() {
        return this == ASYNC || this == EXPOSE_INVOCATION || this == SECURITY || this == VALIDATION;
    }

    boolean reactsToFailures() {
        return this == RETRY || this == BREAKER;
    }
}
