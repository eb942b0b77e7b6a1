package dev.idem.spring.internal.value.stored;

import com.esotericsoftware.kryo.kryo5.KryoException;
import dev.idem.spring.internal.type.Types;
import java.util.AbstractMap;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.support.GenericMessage;

/**
 * Takes apart and makes again an object of the JDK or of Spring that only holds other values.
 *
 * @param type the class that is made. Its first parts have the types of its type parameters, in their order.
 */
record Holder(Class<?> type, Function<Object, Object[]> parts, Function<Object[], Object> make) {

    static final Map<Class<?>, Holder> ENTRIES = Stream.of(
                    entry(AbstractMap.SimpleEntry::new),
                    entry(AbstractMap.SimpleImmutableEntry::new),
                    entry(Map::entry))
            .collect(Collectors.toUnmodifiableMap(Holder::type, holder -> holder));

    private static final Holder OPTIONAL = new Holder(
            Optional.class,
            optional -> ((Optional<?>) optional).stream().toArray(),
            parts -> Stream.of(parts).findFirst());

    static @Nullable Holder inResults(Class<?> type) {
        return type.getName().equals("org.springframework.messaging.support.GenericMessage")
                ? new Holder(type, SpringMessages::partsOf, SpringMessages::of)
                : ENTRIES.get(type);
    }

    static @Nullable Holder inLastingValues(Class<?> type) {
        if (Types.is(type, "org.springframework.http.HttpHeaders")) {
            return Headers.HOLDER;
        }
        return type == Optional.class ? OPTIONAL : inResults(type);
    }

    private static Holder entry(BinaryOperator<Object> make) {
        return new Holder(
                make.apply(1, 1).getClass(),
                entry -> new Object[] {((Map.Entry<?, ?>) entry).getKey(), ((Map.Entry<?, ?>) entry).getValue()},
                parts -> make.apply(parts[0], parts[1]));
    }

    /** A class of its own, so that it is loaded only with spring-messaging. */
    private static final class SpringMessages {
        static Object[] partsOf(Object value) {
            Message<?> message = (Message<?>) value;
            return new Object[] {message.getPayload(), new HashMap<>(message.getHeaders())};
        }

        @SuppressWarnings("unchecked")
        static Object of(Object[] parts) {
            Map<String, Object> headers = (Map<String, Object>) parts[1];
            // Only a subclass may give the id and the time. These two values stand for headers that are absent.
            UUID id = (UUID) headers.getOrDefault(MessageHeaders.ID, MessageHeaders.ID_VALUE_NONE);
            Long time = (Long) headers.getOrDefault(MessageHeaders.TIMESTAMP, -1L);
            return new GenericMessage<>(parts[0], new MessageHeaders(headers, id, time) {
                private static final long serialVersionUID = 1L;
            });
        }
    }

    /** Spring's web exceptions hold these. A class of its own, so that it is loaded only with spring-web. */
    private static final class Headers {
        static final Holder HOLDER = new Holder(HttpHeaders.class, Headers::partsOf, Headers::of);

        private static final List<String> CREDENTIALS =
                List.of(HttpHeaders.AUTHORIZATION, HttpHeaders.PROXY_AUTHORIZATION, HttpHeaders.COOKIE);

        /** The parts are names and values by turns. */
        private static Object[] partsOf(Object headers) {
            List<Object> parts = new ArrayList<>();
            ((HttpHeaders) headers).forEach((name, values) -> {
                if (CREDENTIALS.stream().anyMatch(name::equalsIgnoreCase)) {
                    throw new KryoException("the header " + name + " is a credential, and those are never stored");
                }
                for (String value : values) {
                    parts.add(name);
                    parts.add(value);
                }
            });
            return parts.toArray();
        }

        private static Object of(Object[] parts) {
            HttpHeaders headers = new HttpHeaders();
            for (int i = 0; i < parts.length; i += 2) {
                headers.add((String) parts[i], (String) parts[i + 1]);
            }
            return headers;
        }
    }
}
