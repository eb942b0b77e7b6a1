package dev.idem.spring.internal.messaging.arguments;

import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.MethodParameter;
import org.springframework.core.annotation.AnnotatedMethod;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.messaging.support.MessageBuilder;

/**
 * Cuts a batch listener's arguments down to some elements of the batch. A header has one entry for each payload, so it
 * must lose the same entries as the payloads.
 *
 * @param size the number of elements in the whole batch
 * @param kept the indexes of the elements that the listener is to get
 */
public record BatchArguments(int size, List<Integer> kept) {

    /** Returns the index of the list marked {@code @Payload}, or else of the first list that is no header, or else -1. */
    public static int indexOfPayloads(Method method) {
        // AnnotatedMethod also sees the annotations on an interface's parameters, as the listener containers do.
        List<MethodParameter> lists = Stream.of(new AnnotatedMethod(method).getMethodParameters())
                .filter(each -> each.getParameterType() == List.class || each.getParameterType() == Collection.class)
                .filter(each -> !each.hasParameterAnnotation(Header.class))
                .toList();
        return lists.stream()
                .filter(each -> each.hasParameterAnnotation(Payload.class))
                .findFirst()
                .or(() -> lists.stream().findFirst())
                .map(MethodParameter::getParameterIndex)
                .orElse(-1);
    }

    /** Cuts a list that is as long as the batch, and returns anything else as it is. */
    public @Nullable Object cutList(@Nullable Object argument) {
        return argument instanceof List<?> list && list.size() == size
                ? kept.stream().map(list::get).collect(Collectors.toCollection(ArrayList::new))
                : argument;
    }

    /** Cuts a list, and also each other form in which Spring gives a listener the headers of a batch. */
    public @Nullable Object cut(@Nullable Object argument) {
        if (argument instanceof Optional<?> optional) {
            return optional.map(this::cut);
        }
        if (argument instanceof Message<?> message) {
            return MessageBuilder.createMessage(
                    Objects.requireNonNull(cutList(message.getPayload())), cutHeaders(message.getHeaders()));
        }
        if (argument instanceof MessageHeaders headers) {
            return cutHeaders(headers);
        }
        if (argument != null && argument.getClass().isArray() && Array.getLength(argument) == size) {
            return cutArray(argument);
        }
        return cutList(argument);
    }

    private Object cutArray(Object array) {
        Object shorter = Array.newInstance(array.getClass().getComponentType(), kept.size());
        for (int i = 0; i < kept.size(); i++) {
            Array.set(shorter, i, Array.get(array, kept.get(i)));
        }
        return shorter;
    }

    private MessageHeaders cutHeaders(MessageHeaders headers) {
        Map<String, Object> values = new HashMap<>(headers);
        values.replaceAll((name, value) -> cutList(value));
        // The public constructor would make up a new id and timestamp. With this one, -1 means no timestamp.
        return new MessageHeaders(
                values,
                Objects.requireNonNullElse(headers.getId(), MessageHeaders.ID_VALUE_NONE),
                Objects.requireNonNullElse(headers.getTimestamp(), -1L)) {};
    }
}
