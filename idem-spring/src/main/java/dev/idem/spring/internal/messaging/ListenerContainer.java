package dev.idem.spring.internal.messaging;

import dev.idem.SetupException;
import dev.idem.spring.internal.method.GuardedMethod;
import java.lang.reflect.Method;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;

/**
 * A broker's container, and the guarded methods that it calls.
 *
 * @param methods never empty, since the containers of unguarded listeners are left as they are
 */
record ListenerContainer(Broker broker, Object registry, Object container, List<GuardedMethod> methods) {

    /** A dead letter's handler is guarded as a service, and by default it gets a record again after any failure. */
    private static final String DEAD_LETTER_HANDLER = "org.springframework.kafka.annotation.DltHandler";

    /** What a container calls. The method is null if the bean has several, one of which is picked for each message. */
    record Target(Object bean, @Nullable Method method) {}

    /** Returns null if the container calls no guarded method. */
    static @Nullable ListenerContainer of(Broker broker, Object registry, Object endpoint, Object container) {
        Target target = broker.targetOf(endpoint);
        if (target == null) {
            return null;
        }
        Class<?> type = AopProxyUtils.ultimateTargetClass(target.bean());
        Method method = target.method();
        List<GuardedMethod> methods = GuardedMethod.allOf(type).stream()
                .filter(each -> method != null
                        ? each.equals(GuardedMethod.of(method, type))
                        : each.has(broker.handler) || (broker == Broker.ROCKETMQ && Broker.of(each) == broker))
                .filter(each -> !each.has(DEAD_LETTER_HANDLER))
                .toList();
        for (GuardedMethod each : methods) {
            if (Broker.of(each) == null) {
                throw broker.refuseUnannotated(each);
            }
        }
        return methods.isEmpty() ? null : new ListenerContainer(broker, registry, container, methods);
    }

    /** Returns the container as the type that Idem can hook, or else refuses it and names the factories that make that type. */
    <C> C as(Class<C> type, String factories) {
        if (!type.isInstance(container)) {
            throw refuse(
                    "in its " + container.getClass().getSimpleName() + ", a message that must wait would be lost.",
                    "Give the listener a " + factories + ".");
        }
        return type.cast(container);
    }

    SetupException refuse(String cause, String fix) {
        return methods.get(0).refuse(cause, fix);
    }
}
