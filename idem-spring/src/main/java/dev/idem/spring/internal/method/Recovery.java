package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.INVALID_ATTRIBUTES;
import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.coroutine.SuspendingCalls;
import dev.idem.spring.internal.type.KotlinTypes;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.ResolvableType;
import org.springframework.util.ReflectionUtils;

/** The method that {@link Idempotent#recover} names. */
final class Recovery {

    private final Method method;
    private final int parameterCount;
    private final boolean suspends;

    Recovery(GuardedMethod guarded, String name, ResolvableType result) {
        String wanted = "Declare Optional<" + (result.toClass() == void.class ? "?" : result) + "> " + name
                + "(...) in the same class, with the same parameters.";
        GuardedMethod found = Stream.of(
                        ReflectionUtils.getUniqueDeclaredMethods(guarded.type(), ReflectionUtils.USER_DECLARED_METHODS))
                .filter(each -> KotlinTypes.isNamed(each, name))
                .map(each -> new GuardedMethod(each, guarded.type()))
                .filter(each -> each.parameterTypes().equals(guarded.parameterTypes()))
                .findFirst()
                .filter(each -> answerOf(each).toClass() == Optional.class)
                .orElseThrow(() -> guarded.refuse(
                        INVALID_ATTRIBUTES,
                        "it has no recover method '" + name + "' that returns an Optional.",
                        wanted));
        ResolvableType given = answerOf(found).getGeneric(0);
        if (result.toClass() != void.class && !result.isAssignableFrom(given)) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES, "its recover method gives " + given + ", not " + result + ".", wanted);
        }
        // The application has named this method, which may be private.
        ReflectionUtils.makeAccessible(found.method());
        this.method = found.method();
        this.parameterCount = found.parameterCount();
        this.suspends = found.isSuspending();
    }

    private static ResolvableType answerOf(GuardedMethod recover) {
        return recover.isSuspending() ? recover.returnType().getGeneric(0) : recover.returnType();
    }

    /** Goes through the proxy where it can, so that the method's own annotations hold. */
    Optional<?> ask(MethodInvocation invocation) throws Throwable {
        Object proxy = ((ProxyMethodInvocation) invocation).getProxy();
        boolean intercepted = method.getDeclaringClass().isInstance(proxy)
                && (method.getModifiers() & (Modifier.PRIVATE | Modifier.FINAL)) == 0;
        Object target = intercepted ? proxy : invocation.getThis();
        Object found = suspends
                ? SuspendingCalls.callAndWait(target, method, invocation.getArguments())
                : AopUtils.invokeJoinpointUsingReflection(
                        target, method, Arrays.copyOf(invocation.getArguments(), parameterCount));
        return (Optional<?>) requireNonNull(found, "A recover method returned null in place of an Optional");
    }
}
