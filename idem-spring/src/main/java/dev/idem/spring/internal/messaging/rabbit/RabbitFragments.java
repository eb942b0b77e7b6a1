package dev.idem.spring.internal.messaging.rabbit;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.MessageProperties;
import org.springframework.amqp.rabbit.batch.BatchingStrategy;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.BeanUtils;

/**
 * Tells apart the fragments of a batch that a {@code BatchingRabbitTemplate} has sent as one message. All have the id and
 * the headers of the first, so each later one gets its number in a header. That stays with it if it is republished.
 */
public final class RabbitFragments {

    private static final String NUMBER = "idem_fragment";

    private RabbitFragments() {}

    @SuppressWarnings("unchecked")
    public static BatchingStrategy numberedBy(BatchingStrategy strategy) {
        ProxyFactory proxy = new ProxyFactory(BatchingStrategy.class, (MethodInterceptor) call -> {
            if (call.getMethod().getName().equals("deBatch")) {
                Consumer<Message> container = (Consumer<Message>) call.getArguments()[1];
                AtomicInteger next = new AtomicInteger();
                call.getArguments()[1] =
                        (Consumer<Message>) each -> container.accept(numbered(each, next.getAndIncrement()));
            }
            return call.proceed();
        });
        proxy.setTarget(strategy);
        return (BatchingStrategy) proxy.getProxy();
    }

    /** Returns null for a whole message, and for a first fragment, whose id is its own. */
    public static @Nullable String numberOf(Message message) {
        Object number = message.getMessageProperties().getHeaders().get(NUMBER);
        return number == null ? null : number.toString();
    }

    /** Returns whether more fragments with this one's delivery tag are to come. */
    public static boolean isFollowed(Message message) {
        return message instanceof Fragment && !message.getMessageProperties().isLastInBatch();
    }

    private static Message numbered(Message fragment, int number) {
        // The fragments share one MessageProperties.
        MessageProperties own = new MessageProperties();
        BeanUtils.copyProperties(fragment.getMessageProperties(), own);
        if (number > 0) {
            // The batch may begin with a fragment of an earlier batch.
            String earlier = numberOf(fragment);
            own.setHeader(NUMBER, earlier == null ? String.valueOf(number) : earlier + "." + number);
        }
        return new Fragment(fragment.getBody(), own);
    }

    private static final class Fragment extends Message {
        private static final long serialVersionUID = 1L;

        Fragment(byte[] body, MessageProperties properties) {
            super(body, properties);
        }
    }
}
