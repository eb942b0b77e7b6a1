package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_CONTAINER;
import static java.util.Objects.requireNonNull;

import dev.idem.SetupException;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.type.Types;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.cloud.stream.binder.BinderException;
import org.springframework.cloud.stream.binder.Binding;
import org.springframework.cloud.stream.binder.ConsumerProperties;
import org.springframework.cloud.stream.binding.BindingService;
import org.springframework.context.Lifecycle;
import org.springframework.core.PriorityOrdered;
import org.springframework.integration.core.MessageProducer;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageChannel;

/**
 * Hooks the input bindings of Spring Cloud Stream, so that their messages wait as a listener's do.
 *
 * <p>Design note. A message goes from the broker's container through the binder's retries and error handling to the input
 * channel, and then to the functions. The container gets the same hook as a listener's. A {@link WaitingChannel} before the
 * input channel hides a wait from the binder, which sees a success, and the container's hook then hands the message back.
 *
 * <p>A binder gives its container a listener and starts it in one call, and none of its customizers runs between the two. So
 * the binding is made without being started, and is started here. That needs three fields that have no public getters.
 */
public final class StreamBindings implements BeanPostProcessor, PriorityOrdered {

    private static final Logger LOG = System.getLogger(StreamBindings.class.getName());
    private static final String BINDERS = "org.springframework.cloud.stream.binder.";

    private final StreamFunctions functions;
    private final Supplier<ListenerAdapter> adapter;

    public StreamBindings(StreamFunctions functions, Supplier<ListenerAdapter> adapter) {
        this.functions = functions;
        this.adapter = adapter;
    }

    /** Being a {@link PriorityOrdered}, this also sees a binding service on which some other post-processor depends. */
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    /** Only the binding service gets proxies of the binders, since applications cast a binder to its class. */
    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean instanceof BindingService) {
            Object factory = intercept(
                    field(bean, "binderFactory"),
                    "getBinder",
                    getting -> intercept(requireNonNull(getting.proceed()), "bindConsumer", this::bind));
            new DirectFieldAccessor(bean).setPropertyValue("binderFactory", factory);
        }
        return bean;
    }

    /** The arguments are the destination, the group, the input channel and the consumer's properties. */
    private @Nullable Object bind(MethodInvocation call) throws Throwable {
        Class<?> binder = requireNonNull(call.getThis()).getClass();
        Object input = call.getArguments()[2];
        StreamFunctions.Chain chain = functions.behind(input);
        Broker broker = brokerOf(binder);
        try {
            // An unguarded function, such as a lambda, is hooked too if there is a guarded service that it might call.
            if (broker != null
                    && input instanceof MessageChannel
                    && (!chain.guarded().isEmpty() || adapter.get().hasServices())) {
                return bindAndHook(call, broker, chain);
            }
            // The test binder has no broker, and its functions are called as by any other code.
            if (!chain.guarded().isEmpty() && !Types.is(binder, BINDERS + "test.TestChannelBinder")) {
                throw chain.guarded()
                        .get(0)
                        .refuse(
                                LISTENER_CONTAINER,
                                "its binder, " + binder.getSimpleName() + ", would lose a message that must wait.",
                                "Use the binder for Kafka or RabbitMQ, or the broker's own listener annotation.");
            }
            return call.proceed();
        } catch (SetupException e) {
            // After any other type of exception, the binding service lets the application start, and tries again later.
            throw new IllegalStateException(e.getMessage(), e);
        }
    }

    private Binding<?> bindAndHook(MethodInvocation call, Broker broker, StreamFunctions.Chain chain) throws Throwable {
        Object[] arguments = call.getArguments();
        ConsumerProperties properties = (ConsumerProperties) arguments[3];
        boolean autoStartup = properties.isAutoStartup();
        Binding<?> binding;
        properties.setAutoStartup(false);
        try {
            binding = (Binding<?>) requireNonNull(call.proceed());
        } finally {
            properties.setAutoStartup(autoStartup);
        }
        try {
            MessageProducer endpoint = (MessageProducer) field(binding, "lifecycle");
            Object container = field(endpoint, "messageListenerContainer");
            String receiver = "the binding of " + arguments[0];
            SetupException obstacle = obstacleIn(broker, container, chain);
            if (obstacle == null) {
                adapter.get().hookBinding(new ListenerContainer(broker, container, container, chain.guarded()));
                // The RabbitMQ binder has a queue for each partition, and puts the index at the end of its name.
                String partitionSuffix = broker == Broker.RABBIT && properties.isPartitioned()
                        ? "-" + properties.getInstanceIndex()
                        : "";
                // A customizer may have put a channel of its own before the binding's.
                MessageChannel input = requireNonNull(endpoint.getOutputChannel());
                endpoint.setOutputChannel(new WaitingChannel(
                        input, chain.guarded(), partitionSuffix, adapter.get().waits()));
            } else if (chain.guarded().isEmpty()) {
                LOG.log(
                        Level.WARNING,
                        () -> "If " + receiver + " calls a guarded method, a message that must wait counts as failed: "
                                + obstacle.problem() + " " + obstacle.fix());
            } else {
                throw chain.guarded().get(0).refuse(obstacle.kind(), obstacle.problem(), obstacle.fix());
            }
            if (autoStartup) {
                ((Lifecycle) endpoint).start();
            }
            return binding;
        } catch (RuntimeException e) {
            binding.unbind();
            // The binder would have reported a failed start in this way, which makes the binding service try again.
            throw e instanceof SetupException ? e : new BinderException("Exception thrown while starting consumer", e);
        }
    }

    /** Returns why the container's messages could not wait safely, or null if they can. */
    private static @Nullable SetupException obstacleIn(Broker broker, Object container, StreamFunctions.Chain chain) {
        if (((Lifecycle) container).isRunning()) {
            return new SetupException(
                    LISTENER_CONTAINER,
                    "its binding was started before Idem could attach to it.",
                    "Do not start it in a listener for BindingCreatedEvent.");
        }
        if (broker == Broker.RABBIT && !RabbitHook.isAutoAck(container)) {
            return new SetupException(
                    LISTENER_CONTAINER,
                    "its binding may acknowledge a message before that has been handled.",
                    "Leave the binding's acknowledge-mode at AUTO, and its container-type at simple or direct.");
        }
        if (broker == Broker.KAFKA
                && !chain.guarded().isEmpty()
                && !chain.loneConsumer()
                && KafkaDelivery.isManualAck(container)) {
            return new SetupException(
                    LISTENER_CONTAINER,
                    "its binding uses manual acknowledgement, so a message would be"
                            + " acknowledged before the output is sent or the next function has run.",
                    "Remove the binding's ack-mode.");
        }
        return null;
    }

    private static @Nullable Broker brokerOf(Class<?> binder) {
        if (Types.is(binder, BINDERS + "kafka.KafkaMessageChannelBinder")) {
            return Broker.KAFKA;
        }
        return Types.is(binder, BINDERS + "rabbit.RabbitMessageChannelBinder") ? Broker.RABBIT : null;
    }

    private static Object intercept(Object target, String method, MethodInterceptor advice) {
        ProxyFactory proxy = new ProxyFactory(target);
        proxy.addAdvice((MethodInterceptor)
                call -> call.getMethod().getName().equals(method) ? advice.invoke(call) : call.proceed());
        return proxy.getProxy();
    }

    private static Object field(Object owner, String name) {
        return requireNonNull(new DirectFieldAccessor(owner).getPropertyValue(name));
    }

    /**
     * Stands between the binder's retries and the functions. A guarded function waits by itself. If any other function lets
     * through a refusal for which a listener would wait, this carries it past the binder to {@link InnerRefusals}.
     */
    private record WaitingChannel(
            MessageChannel input, List<GuardedMethod> guarded, String partitionSuffix, MessageWaits waits)
            implements MessageChannel {

        @Override
        public boolean send(Message<?> message, long timeout) {
            Delivery delivery = Delivery.current();
            delivery.reserveFor(guarded, partitionSuffix);
            try {
                return delivery.isPostponed() || delivery.hiddenFailure != null || input.send(message, timeout);
            } catch (RuntimeException | Error failure) {
                delivery.hiddenFailure = waits.reasonToWaitIn(failure);
                if (delivery.isPostponed() || delivery.hiddenFailure != null) {
                    return true;
                }
                throw failure;
            }
        }
    }
}
