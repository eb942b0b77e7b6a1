package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_CONTAINER;

import dev.idem.SetupException;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Method;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.util.ReflectionUtils;

/**
 * A broker's container, and the guarded methods that it calls.
 *
 * @param methods empty if the listener is unguarded, and such a container is never refused
 */
record ListenerContainer(Broker broker, Object registry, Object container, List<GuardedMethod> methods) {

    private static final Set<String> ADAPTERS = Set.of(
            "org.springframework.amqp.rabbit.listener.adapter.MessageListenerAdapter",
            "org.springframework.jms.listener.adapter.MessageListenerAdapter");

    /** The bean that a container calls, and which of its methods. */
    record Target(Object bean, Predicate<GuardedMethod> calls) {

        static Target of(Object bean, List<Method> methods) {
            return new Target(
                    bean,
                    guarded ->
                            methods.stream().anyMatch(each -> guarded.equals(GuardedMethod.of(each, guarded.type()))));
        }
    }

    /** Returns null if Idem cannot tell what the container calls. A container that is a bean is its own endpoint and registry. */
    static @Nullable ListenerContainer of(Broker broker, Object registry, Object endpoint, Object container) {
        Target ofEndpoint = broker.targetOf(endpoint);
        Target target = ofEndpoint != null ? ofEndpoint : delegateOf(container);
        if (target == null) {
            return null;
        }
        List<GuardedMethod> methods = GuardedMethod.allOf(AopProxyUtils.ultimateTargetClass(target.bean())).stream()
                .filter(target.calls())
                .toList();
        return new ListenerContainer(broker, registry, container, methods);
    }

    /** Returns what the container's {@code MessageListenerAdapter} calls, or null if it has none. Those have no public getters. */
    private static @Nullable Target delegateOf(Object container) {
        Object listener = field(container, "messageListener");
        if (listener == null || !Types.isAnyOf(listener.getClass(), ADAPTERS)) {
            return null;
        }
        Object adapter = Objects.requireNonNullElse(AopProxyUtils.getSingletonTarget(listener), listener);
        Set<@Nullable Object> names = new HashSet<>();
        names.add(field(adapter, "defaultListenerMethod"));
        if (field(adapter, "queueOrTagToMethodName") instanceof Map<?, ?> byQueue) {
            names.addAll(byQueue.values());
        }
        boolean picksAnyMethod = Stream.of(ReflectionUtils.getAllDeclaredMethods(adapter.getClass()))
                .anyMatch(method -> method.getName().equals("getListenerMethodName")
                        && !ADAPTERS.contains(method.getDeclaringClass().getName()));
        return new Target(
                Objects.requireNonNullElse(field(adapter, "delegate"), adapter),
                guarded -> picksAnyMethod || names.contains(guarded.method().getName()));
    }

    private static @Nullable Object field(Object owner, String name) {
        DirectFieldAccessor fields = new DirectFieldAccessor(owner);
        return fields.isReadableProperty(name) ? fields.getPropertyValue(name) : null;
    }

    /** Returns the container as the type that Idem can hook, or else refuses it and names the factories that make that type. */
    <C> C as(Class<C> type, String factories) {
        if (!type.isInstance(container)) {
            throw refuse(
                    LISTENER_CONTAINER,
                    "in its " + container.getClass().getSimpleName() + ", a message that must wait would be lost.",
                    "Give the listener a " + factories + ".");
        }
        return type.cast(container);
    }

    SetupException refuse(SetupException.Kind kind, String cause, String fix) {
        return methods.get(0).refuse(kind, cause, fix);
    }
}
