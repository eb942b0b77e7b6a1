package dev.idem.spring.internal.method;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Optional;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.ResolvableType;
import org.springframework.util.ReflectionUtils;

/** The method that {@link Idempotent#recover} names. */
final class Recovery {

    private final Method method;

    Recovery(GuardedMethod guarded, String name, ResolvableType result) {
        Method found = ReflectionUtils.findMethod(
                guarded.type(), name, guarded.method().getParameterTypes());
        String wanted = "Declare Optional<" + (result.toClass() == void.class ? "?" : result) + "> " + name
                + "(...) in the same class, with the same parameters.";
        if (found == null || found.getReturnType() != Optional.class) {
            throw guarded.refuse("it has no recover method '" + name + "' that returns an Optional.", wanted);
        }
        ResolvableType given =
                new GuardedMethod(found, guarded.type()).returnType().getGeneric(0);
        if (result.toClass() != void.class && !result.isAssignableFrom(given)) {
            throw guarded.refuse("its recover method gives " + given + ", not " + result + ".", wanted);
        }
        // The application has named this method, which may be private.
        ReflectionUtils.makeAccessible(found);
        this.method = found;
    }

    /** Goes through the proxy where it can, so that the method's own annotations hold. */
    Optional<?> ask(MethodInvocation invocation) throws Throwable {
        Object proxy = ((ProxyMethodInvocation) invocation).getProxy();
        boolean intercepted = method.getDeclaringClass().isInstance(proxy)
                && (method.getModifiers() & (Modifier.PRIVATE | Modifier.FINAL)) == 0;
        Object found = AopUtils.invokeJoinpointUsingReflection(
                intercepted ? proxy : invocation.getThis(), method, invocation.getArguments());
        return (Optional<?>) requireNonNull(found, "A recover method returned null in place of an Optional");
    }
}
