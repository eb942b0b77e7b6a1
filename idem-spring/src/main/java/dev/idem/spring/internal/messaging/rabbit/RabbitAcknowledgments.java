package dev.idem.spring.internal.messaging.rabbit;

import com.rabbitmq.client.Channel;
import java.io.IOException;
import java.util.BitSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.amqp.core.Message;

/** Acknowledges the messages of one RabbitMQ delivery by their tags, and reads the calls with which a listener does so. */
public record RabbitAcknowledgments(Channel channel, List<Message> messages) {

    /**
     * Returns whether a listener's call on its channel must wait for the outcome of its work.
     *
     * @param sentBack gets those of the given messages that the call refuses
     */
    public boolean holdsBack(MethodInvocation call, List<Integer> given, BitSet sentBack) {
        String name = call.getMethod().getName();
        if (name.equals("basicRecover")) {
            given.forEach(sentBack::set);
        }
        if (!name.equals("basicNack") && !name.equals("basicReject")) {
            return name.equals("basicAck");
        }
        long tag = (Long) call.getArguments()[0];
        boolean andEarlier = name.equals("basicNack") && (Boolean) call.getArguments()[1];
        given.stream()
                .filter(index -> tag(index) == tag || (andEarlier && tag(index) < tag))
                .forEach(sentBack::set);
        return true;
    }

    /** The work has failed, so an acknowledgement becomes a requeue. In manual mode the container would send none. */
    public void afterFailure(MethodInvocation heldBack) throws Throwable {
        if (heldBack.getMethod().getName().equals("basicAck")) {
            channel.basicNack((Long) heldBack.getArguments()[0], (Boolean) heldBack.getArguments()[1], true);
        } else {
            heldBack.proceed();
        }
    }

    /** Fragments share a tag, which is the listener's to acknowledge if it was given any of them. */
    public void ack(List<Integer> skipped) throws IOException {
        Set<Long> tags = tagsOf(skipped);
        Set<Integer> notGiven = Set.copyOf(skipped);
        IntStream.range(0, messages.size())
                .filter(index -> !notGiven.contains(index))
                .mapToObj(this::tag)
                .forEach(tags::remove);
        for (long tag : tags) {
            channel.basicAck(tag, false);
        }
    }

    public void nackAll(boolean requeue) throws IOException {
        for (long tag : tagsOf(IntStream.range(0, messages.size()).boxed().toList())) {
            channel.basicNack(tag, false, requeue);
        }
    }

    private Set<Long> tagsOf(List<Integer> indexes) {
        return indexes.stream().map(this::tag).collect(Collectors.toCollection(LinkedHashSet::new));
    }

    private long tag(int index) {
        return messages.get(index).getMessageProperties().getDeliveryTag();
    }
}
