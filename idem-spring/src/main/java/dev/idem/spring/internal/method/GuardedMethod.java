package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.FINAL_METHOD;
import static dev.idem.SetupException.Kind.INVALID_SETTING;
import static dev.idem.SetupException.Kind.MISSING_DEPENDENCY;
import static dev.idem.SetupException.Kind.PROXY_BYPASSED;

import dev.idem.SetupException;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.type.KotlinTypes;
import dev.idem.spring.internal.type.Types;
import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.context.annotation.Bean;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.GenericTypeResolver;
import org.springframework.core.KotlinDetector;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.MethodParameter;
import org.springframework.core.ParameterNameDiscoverer;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.stereotype.Controller;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import reactor.core.publisher.Mono;

/** A method of one class that is guarded, locked or both, and the start-up errors that name it. */
public record GuardedMethod(Method method, Class<?> type) {

    private static final List<Class<? extends Annotation>> ANNOTATIONS =
            List.of(Idempotent.class, DistributedLock.class);
    private static final ParameterNameDiscoverer NAMES = new DefaultParameterNameDiscoverer();

    public static GuardedMethod of(Method method, Class<?> beanType) {
        Class<?> type = ClassUtils.getUserClass(beanType);
        return new GuardedMethod(AopUtils.getMostSpecificMethod(method, type), type);
    }

    /** Returns the guarded and locked methods of a bean's class. */
    public static List<GuardedMethod> allOf(Class<?> beanType) {
        Class<?> type = ClassUtils.getUserClass(beanType);
        if (!mayBeIn(type)) {
            return List.of();
        }
        return MethodIntrospector.selectMethods(
                        type, (ReflectionUtils.MethodFilter) method -> new GuardedMethod(method, type).isAnnotated())
                .stream()
                .map(method -> new GuardedMethod(method, type))
                .toList();
    }

    public static boolean mayBeIn(Class<?> type) {
        return AnnotationUtils.isCandidateClass(type, ANNOTATIONS);
    }

    public boolean isAnnotated() {
        return ANNOTATIONS.stream().anyMatch(annotation -> AnnotatedElementUtils.hasAnnotation(method, annotation));
    }

    public <A extends Annotation> @Nullable A find(Class<A> annotation) {
        return AnnotatedElementUtils.findMergedAnnotation(method, annotation);
    }

    /** Looks by name, for annotations of libraries that may be absent. */
    public boolean has(String annotation) {
        return MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY)
                .isPresent(annotation);
    }

    public boolean hasOnMethodOrClass(String annotation) {
        return has(annotation)
                || MergedAnnotations.from(type, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY)
                        .isPresent(annotation);
    }

    /** Returns whether the method's content is an HTTP request, and its result is the response. */
    public boolean isRequestHandler() {
        return isControllerMethod() || isHandlerFunction();
    }

    /** Returns whether a {@code RouterFunction} of Spring MVC or WebFlux can route to the method. */
    public boolean isHandlerFunction() {
        Class<?> result = AsyncReturnKind.resultOf(returnType()).toClass();
        List<String> parameters =
                Stream.of(method.getParameterTypes()).map(Class::getName).toList();
        return Stream.of("org.springframework.web.servlet.function", "org.springframework.web.reactive.function.server")
                .anyMatch(api -> parameters.contains(api + ".ServerRequest")
                        && Types.isAnyOf(result, Set.of(api + ".ServerResponse")));
    }

    public boolean isControllerMethod() {
        return (has("org.springframework.web.bind.annotation.RequestMapping")
                        || has("org.springframework.web.service.annotation.HttpExchange"))
                && AnnotatedElementUtils.hasAnnotation(type, Controller.class);
    }

    public boolean isGraphQlHandler() {
        return has("org.springframework.graphql.data.method.annotation.SchemaMapping");
    }

    /** Returns whether a handler's result is sure not to be the name or model of a view. */
    public boolean alwaysReturnsBody() {
        return hasOnMethodOrClass("org.springframework.web.bind.annotation.ResponseBody")
                || Types.isAnyOf(returnType().toClass(), Set.of("org.springframework.http.HttpEntity"));
    }

    /** Returns whether this is a Kotlin suspend function, to which the compiler adds a continuation as the last parameter. */
    public boolean isSuspending() {
        return KotlinDetector.isSuspendingFunction(method);
    }

    /** Returns the type that advice sees. Spring's proxies turn the call of a suspend function into a Mono of its result. */
    public ResolvableType returnType() {
        if (!isSuspending()) {
            return resolve(method.getGenericReturnType());
        }
        if (!KotlinTypes.COROUTINES) {
            throw refuse(
                    MISSING_DEPENDENCY,
                    "it is a suspend function, and Spring lacks a library that it needs to advise one.",
                    "Add the dependencies kotlinx-coroutines-reactor and kotlin-reflect.");
        }
        MethodParameter result = new MethodParameter(method, -1);
        return ResolvableType.forClassWithGenerics(
                Mono.class,
                resolve(result.getParameterType() == void.class ? Void.class : result.getGenericParameterType()));
    }

    private ResolvableType resolve(Type declared) {
        return ResolvableType.forType(GenericTypeResolver.resolveType(declared, type));
    }

    /** Returns the number of parameters in the source code, which leaves out the continuation of a suspend function. */
    public int parameterCount() {
        return method.getParameterCount() - (isSuspending() ? 1 : 0);
    }

    public List<Class<?>> parameterTypes() {
        return List.of(method.getParameterTypes()).subList(0, parameterCount());
    }

    public ResolvableType parameterType(int index) {
        return ResolvableType.forMethodParameter(method, index, type);
    }

    /** Returns no names if the build did not keep them. */
    public List<String> parameterNames() {
        String[] names = NAMES.getParameterNames(method);
        return names == null
                ? List.of()
                : Stream.of(names).limit(parameterCount()).toList();
    }

    public boolean lacksParameterNames() {
        return parameterNames().size() < parameterCount();
    }

    /** Returns a name that tells overloads apart. It is part of stored ids. */
    public String signature() {
        return parameterTypes().stream()
                .map(Class::getSimpleName)
                .collect(Collectors.joining(",", type.getName() + "#" + method.getName() + "(", ")"));
    }

    /** Returns the default name of a service's operation. It is the signature, unless an overload has the same one. */
    public String operation() {
        if (allOf(type).stream()
                        .filter(other -> other.signature().equals(signature()))
                        .count()
                < 2) {
            return signature();
        }
        return parameterTypes().stream()
                .map(Class::getTypeName)
                .collect(Collectors.joining(",", type.getName() + "#" + method.getName() + "(", ")"));
    }

    public SetupException refuse(SetupException.Kind kind, String cause, String fix) {
        return new SetupException(kind, signature() + " cannot be guarded: " + cause, fix);
    }

    /** Reads an attribute, and names this method if that fails. */
    public <T> T read(Supplier<T> attribute) {
        try {
            return attribute.get();
        } catch (SetupException e) {
            throw refuse(e.kind(), e.problem(), e.fix());
        } catch (IllegalArgumentException e) {
            throw refuse(
                    INVALID_SETTING, e.getMessage() + ".", "Define the property, or give the placeholder a default.");
        }
    }

    public void requireInterceptable() {
        if (find(Bean.class) != null) {
            throw refuse(
                    PROXY_BYPASSED,
                    "it is a @Bean method, so the annotation would guard the"
                            + " creation of the bean, not the calls to it.",
                    "Move the annotation to a method of another bean, and call that method"
                            + " from the bean that is made here, as in return payments::pay.");
        }
        int modifiers = method.getModifiers() & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL);
        if (modifiers == Modifier.FINAL && KotlinDetector.isKotlinType(method.getDeclaringClass())) {
            throw refuse(
                    FINAL_METHOD,
                    "it is final, as Kotlin's functions are by default, so no proxy can intercept it.",
                    "Declare the class and the function open. The compiler plugin kotlin-spring does that for a class with @Service or @Component.");
        }
        if (modifiers != 0) {
            String words = Modifier.toString(modifiers);
            throw refuse(
                    FINAL_METHOD,
                    "it is " + words + ", so no proxy can intercept it.",
                    "Remove '" + words + "', and call the method from another bean.");
        }
    }
}
