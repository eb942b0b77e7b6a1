package dev.idem.spring.internal.messaging;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.messaging.proxy.ListenerProxies;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;

/**
 * Shows {@link ListenerAdapter} each container that is a bean or in a registry before it starts, also one that is made later.
 * The brokers' registries publish no event for a new container, so this puts a proxy around them.
 */
public final class ContainerFinder implements BeanPostProcessor, PriorityOrdered {

    private final Supplier<ListenerAdapter> adapter;

    public ContainerFinder(Supplier<ListenerAdapter> adapter) {
        this.adapter = adapter;
    }

    /** Being a {@link PriorityOrdered}, this also sees a registry on which some other post-processor depends. */
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        Broker broker = Broker.ofRegistry(bean);
        if (broker == Broker.ROCKETMQ) {
            adapter.get().add(() -> ListenerContainer.of(broker, bean, bean, bean), true);
        } else if (broker != null) {
            return ListenerProxies.advise(bean, "registerListenerContainer", call -> register(broker, bean, call));
        }
        Broker builtByHand = Broker.ofContainer(bean);
        if (builtByHand != null) {
            adapter.get().add(() -> ListenerContainer.of(builtByHand, bean, bean, bean), false);
        }
        return bean;
    }

    /** The arguments are the endpoint, the factory and maybe whether to start at once. Only the factory shows the container in time. */
    private @Nullable Object register(Broker broker, Object registry, MethodInvocation call) throws Throwable {
        Object[] arguments = call.getArguments();
        boolean startsAtOnce = arguments.length > 2 && arguments[2].equals(true);
        ProxyFactory factory = new ProxyFactory(call.getMethod().getParameterTypes()[1], (MethodInterceptor) making -> {
            Object result = making.proceed();
            if (making.getMethod().getName().equals("createListenerContainer")) {
                Object container = requireNonNull(result);
                adapter.get().add(() -> ListenerContainer.of(broker, registry, arguments[0], container), startsAtOnce);
            }
            return result;
        });
        factory.setTarget(arguments[1]);
        arguments[1] = factory.getProxy();
        return call.proceed();
    }
}
