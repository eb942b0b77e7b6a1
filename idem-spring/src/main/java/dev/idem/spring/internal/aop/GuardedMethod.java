package dev.idem.spring.internal.aop;

import dev.idem.SetupException;
import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.IntroductionAdvisor;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.MethodMatchers;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.GenericTypeResolver;
import org.springframework.core.ParameterNameDiscoverer;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.stereotype.Controller;
import org.springframework.util.ClassUtils;

/** An annotated method of one class, and the start-up errors that name it. */
public record GuardedMethod(Method method, Class<?> type) {

    private static final String SPRING_RETRY = "org.springframework.retry.annotation.";
    private static final ParameterNameDiscoverer NAMES = new DefaultParameterNameDiscoverer();

    public static GuardedMethod of(Method method, Class<?> beanType) {
        Class<?> type = ClassUtils.getUserClass(beanType);
        return new GuardedMethod(AopUtils.getMostSpecificMethod(method, type), type);
    }

    public <A extends Annotation> @Nullable A find(Class<A> annotation) {
        return AnnotatedElementUtils.findMergedAnnotation(method, annotation);
    }

    /** Looks by name, for annotations of libraries that may be absent. */
    public MergedAnnotations annotations() {
        return MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY);
    }

    /** Returns whether the advisor may apply to this method. One that looks at the arguments counts. */
    boolean isAdvisedBy(Advisor advisor) {
        if (advisor.getClass().getName().startsWith(SPRING_RETRY + "RetryConfiguration")) {
            // Its pointcut takes every method of a class that has one with a retry, and its advice lets the others
            // pass.
            return annotations().isPresent(SPRING_RETRY + "Retryable")
                    || annotationsOfClass().isPresent(SPRING_RETRY + "Retryable");
        }
        if (advisor instanceof PointcutAdvisor matching) {
            Pointcut pointcut = matching.getPointcut();
            return pointcut.getClassFilter().matches(type)
                    && MethodMatchers.matches(pointcut.getMethodMatcher(), method, type, false);
        }
        return !(advisor instanceof IntroductionAdvisor);
    }

    public boolean isRequestHandler() {
        MergedAnnotations own = annotations();
        return (own.isPresent("org.springframework.web.bind.annotation.RequestMapping")
                        || own.isPresent("org.springframework.web.service.annotation.HttpExchange"))
                && AnnotatedElementUtils.hasAnnotation(type, Controller.class);
    }

    /** Returns whether a handler's result is sure not to be the name or model of a view. */
    public boolean alwaysReturnsBody() {
        String body = "org.springframework.web.bind.annotation.ResponseBody";
        return annotations().isPresent(body)
                || annotationsOfClass().isPresent(body)
                || ReturnTypes.isAnyOf(returnType().toClass(), Set.of("org.springframework.http.HttpEntity"));
    }

    MergedAnnotations annotationsOfClass() {
        return MergedAnnotations.from(type, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY);
    }

    public ResolvableType returnType() {
        return ResolvableType.forType(GenericTypeResolver.resolveType(method.getGenericReturnType(), type));
    }

    /** Returns no names if the build did not keep them. */
    List<String> parameterNames() {
        String[] names = NAMES.getParameterNames(method);
        return names == null ? List.of() : List.of(names);
    }

    boolean lacksParameterNames() {
        return parameterNames().size() < method.getParameterCount();
    }

    /** Returns a name that tells overloads apart. It is part of stored ids. */
    public String signature() {
        return Stream.of(method.getParameterTypes())
                .map(Class::getSimpleName)
                .collect(Collectors.joining(",", type.getName() + "#" + method.getName() + "(", ")"));
    }

    public SetupException refuse(String cause, String fix) {
        return new SetupException(signature() + " cannot be guarded: " + cause, fix);
    }

    /** Reads an attribute, and names this method if that fails. */
    <T> T read(Supplier<T> attribute) {
        try {
            return attribute.get();
        } catch (SetupException e) {
            throw refuse(e.problem(), e.fix());
        } catch (IllegalArgumentException e) {
            throw refuse(e.getMessage() + ".", "Define the property, or give the placeholder a default.");
        }
    }

    void requireInterceptable() {
        int modifiers = method.getModifiers() & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL);
        if (modifiers != 0) {
            String words = Modifier.toString(modifiers);
            throw refuse(
                    "it is " + words + ", so no proxy can intercept it.",
                    "Remove '" + words + "', and call the method from another bean.");
        }
    }
}
