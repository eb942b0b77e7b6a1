package dev.idem.spring.internal.value;

import dev.idem.spi.content.Digester;
import dev.idem.spring.internal.type.Getters;
import dev.idem.spring.internal.type.Scalars;
import dev.idem.spring.internal.type.Types;
import java.io.IOException;
import java.io.InputStream;
import java.security.Principal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Pattern;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.InputStreamSource;
import org.springframework.core.io.Resource;

/**
 * What is compared of the library types whose fields are the wrong thing to compare, because they cannot be read, or hold
 * caches, or differ on each delivery. Each view is a plain value, such as a map by the names that {@code ignore} uses.
 */
final class LibraryViews {

    /** Gives what stands for an object. */
    interface View {
        @Nullable
        Object of(Object value) throws IOException;
    }

    /** These are tools and not data, so one is as good as another. */
    private static final Set<String> TOOLS = Set.of(
            "java.lang.ClassLoader",
            "java.lang.Thread",
            "java.lang.ThreadLocal",
            "java.lang.System$Logger",
            "java.beans.PropertyChangeSupport",
            "java.text.Format",
            "java.time.Clock",
            "java.time.format.DateTimeFormatter",
            "java.util.concurrent.CountDownLatch",
            "java.util.concurrent.Executor",
            "java.util.concurrent.Semaphore",
            "java.util.concurrent.locks.Lock",
            "java.util.concurrent.locks.ReadWriteLock",
            "java.util.logging.Logger",
            "java.util.random.RandomGenerator",
            "java.sql.Connection",
            "javax.sql.DataSource",
            "jakarta.jms.Session",
            "jakarta.persistence.EntityManager",
            "com.fasterxml.jackson.core.ObjectCodec",
            "tools.jackson.databind.ObjectMapper",
            "org.apache.commons.logging.Log",
            "org.apache.logging.log4j.Logger",
            "kotlin.Lazy",
            "org.slf4j.Logger",
            "org.springframework.beans.factory.BeanFactory",
            "org.springframework.kafka.support.Acknowledgment",
            "org.springframework.messaging.MessageChannel");

    /** The headers that a transport or a tracer adds, which differ between deliveries of one message. */
    private static final Pattern TRANSPORT_HEADER =
            Pattern.compile("deliveryAttempt|acknowledgmentCallback|replyChannel"
                    + "|errorChannel|sourceData|nativeHeaders|history|(?i:traceparent|tracestate|baggage|b3|x-b3-.*|sw8(-.*)?)"
                    + "|x-death|x-(first|last)-death-.*|x-delivery-count|retry_topic-.*|(spring|scst)_.*|simp[A-Z].*|JMSX.*|_AMQ.*"
                    + "|(amqp|jms|rocketmq)_.*|kafka_(?!receivedMessageKey|messageKey).*");

    /** The first entry that names a supertype of an object's class applies. */
    private static final Map<String, View> VIEWS = new LinkedHashMap<>();

    static {
        VIEWS.put(Optional.class.getName(), value -> ((Optional<?>) value).orElse(null));
        VIEWS.put(
                OptionalInt.class.getName(),
                value -> ((OptionalInt) value).stream().toArray());
        VIEWS.put(
                OptionalLong.class.getName(),
                value -> ((OptionalLong) value).stream().toArray());
        VIEWS.put(
                OptionalDouble.class.getName(),
                value -> ((OptionalDouble) value).stream().toArray());
        VIEWS.put(AtomicBoolean.class.getName(), value -> ((AtomicBoolean) value).get());
        VIEWS.put(AtomicReference.class.getName(), value -> ((AtomicReference<?>) value).get());
        VIEWS.put(Map.Entry.class.getName(), getters("key", "getKey", "value", "getValue"));
        VIEWS.put("org.springframework.security.core.Authentication", value -> ((Principal) value).getName());
        VIEWS.put("com.google.common.collect.Multimap", value -> Getters.get(value, "asMap"));
        VIEWS.put("com.google.common.collect.Multiset", LibraryViews::counts);
        VIEWS.put("com.google.common.collect.Table", value -> Getters.get(value, "rowMap"));
        VIEWS.put("org.springframework.web.multipart.MultipartFile", LibraryViews::upload);
        VIEWS.put(InputStreamSource.class.getName(), LibraryViews::resource);
        VIEWS.put("jakarta.servlet.http.Part", LibraryViews::part);
        VIEWS.put("org.springframework.messaging.Message", getters("payload", "getPayload", "headers", "getHeaders"));
        VIEWS.put("org.springframework.messaging.MessageHeaders", LibraryViews::springHeaders);
        VIEWS.put(
                "org.springframework.amqp.core.Message", getters("body", "getBody", "headers", "getMessageProperties"));
        VIEWS.put(
                "org.springframework.amqp.core.MessageProperties",
                value -> ownHeaders(Getters.require(value, "getHeaders", Map.class)));
        VIEWS.put(
                "org.apache.kafka.clients.consumer.ConsumerRecord",
                getters("key", "key", "value", "value", "headers", "headers"));
        VIEWS.put("org.apache.kafka.common.header.Headers", LibraryViews::kafkaHeaders);
        VIEWS.put(
                "org.apache.rocketmq.common.message.Message",
                getters("tags", "getTags", "keys", "getKeys", "body", "getBody"));
        VIEWS.put("jakarta.jms.Message", value -> Getters.get(value, "getBody", Class.class, Object.class));
        VIEWS.put("com.google.protobuf.MessageOrBuilder", LibraryViews::protobuf);
        VIEWS.put("com.google.protobuf.MessageLite", value -> Getters.get(value, "toByteArray"));
        VIEWS.put("com.google.protobuf.Descriptors$EnumValueDescriptor", value -> Getters.get(value, "getNumber"));
        VIEWS.put("org.apache.avro.generic.IndexedRecord", LibraryViews::avro);
        VIEWS.put("org.apache.avro.Schema", Object::toString);
        VIEWS.put(
                "org.springframework.http.HttpHeaders",
                value -> entries(Getters.require(value, "headerSet", Set.class)));
        for (String jackson : List.of("com.fasterxml.jackson.databind.node.", "tools.jackson.databind.node.")) {
            VIEWS.put(jackson + "ObjectNode", value -> entries(Getters.require(value, "properties", Set.class)));
            VIEWS.put(jackson + "ArrayNode", value -> elements((Iterable<?>) value));
            VIEWS.put(jackson + "NumericNode", value -> Getters.get(value, "numberValue"));
        }
    }

    private LibraryViews() {}

    /** Returns null if objects of the class are compared as they are. */
    static @Nullable View of(Class<?> type) {
        if (type == Object.class || (type.isHidden() && Types.isJdk(type)) || Types.isAnyOf(type, TOOLS)) {
            return value -> null;
        }
        return VIEWS.entrySet().stream()
                .filter(entry -> Types.is(type, entry.getKey()))
                .map(Map.Entry::getValue)
                .findFirst()
                .orElse(null);
    }

    static boolean goesByFields(Class<?> type) {
        return !Types.isJdk(type) && of(type) == null && Scalars.text(type) == null && Scalars.bytes(type) == null;
    }

    /** The arguments are pairs of a name and the method that gives its value. */
    private static View getters(String... namesAndMethods) {
        return value -> {
            Map<String, @Nullable Object> parts = new HashMap<>();
            for (int i = 0; i < namesAndMethods.length; i += 2) {
                parts.put(namesAndMethods[i], Getters.get(value, namesAndMethods[i + 1]));
            }
            return parts;
        };
    }

    private static Object counts(Object multiset) {
        Map<@Nullable Object, @Nullable Object> counts = new HashMap<>();
        for (Object entry : Getters.require(multiset, "entrySet", Set.class)) {
            counts.put(Getters.get(entry, "getElement"), Getters.get(entry, "getCount"));
        }
        return counts;
    }

    private static Object upload(Object file) throws IOException {
        return named(Getters.get(file, "getOriginalFilename"), ((InputStreamSource) file).getInputStream());
    }

    private static Object part(Object part) throws IOException {
        return named(
                Getters.get(part, "getSubmittedFileName"), Getters.require(part, "getInputStream", InputStream.class));
    }

    private static Object resource(Object source) throws IOException {
        if (source instanceof Resource resource && resource.isOpen()) {
            throw new IOException("a " + source.getClass().getName() + " can be read only once");
        }
        // The name is left out, since a file that was sent twice is often kept under two temporary names.
        return named(null, ((InputStreamSource) source).getInputStream());
    }

    private static Object named(@Nullable Object name, InputStream bytes) throws IOException {
        try (bytes) {
            return Arrays.asList(name, new Digester().stream(bytes).finish().bytes());
        }
    }

    /** Spring gives each message that it builds a new id and time. */
    private static Object springHeaders(Object headers) {
        Map<?, ?> own = ownHeaders((Map<?, ?>) headers);
        own.keySet().removeAll(Set.of("id", "timestamp"));
        return own;
    }

    private static Map<?, ?> ownHeaders(Map<?, ?> headers) {
        Map<Object, @Nullable Object> own = new HashMap<>(headers);
        own.keySet().removeIf(name -> TRANSPORT_HEADER.matcher(name.toString()).matches());
        return own;
    }

    private static Object kafkaHeaders(Object headers) {
        Map<String, List<@Nullable Object>> values = new HashMap<>();
        for (Object header : (Iterable<?>) headers) {
            values.computeIfAbsent(Getters.require(header, "key", String.class), unused -> new ArrayList<>())
                    .add(Getters.get(header, "value"));
        }
        return ownHeaders(values);
    }

    /** The bytes of equal messages can differ, in the order of a map's entries. */
    private static Object protobuf(Object message) {
        Map<String, Object> fields = new HashMap<>();
        Map<?, ?> present = Getters.require(message, "getAllFields", Map.class);
        present.forEach((field, value) -> fields.put(
                Getters.require(field, "getJsonName", String.class),
                Getters.require(field, "isMapField", Boolean.class) ? new HashSet<>((Collection<?>) value) : value));
        fields.put(
                "",
                Getters.require(
                        Getters.require(message, "getUnknownFields", Object.class), "toByteArray", byte[].class));
        fields.put(
                " ",
                Getters.require(
                        Getters.require(message, "getDescriptorForType", Object.class), "getFullName", String.class));
        return fields;
    }

    private static Object avro(Object record) {
        Object schema = Getters.require(record, "getSchema", Object.class);
        Map<String, @Nullable Object> fields = new HashMap<>();
        fields.put("", Getters.get(schema, "getFullName"));
        for (Object field : Getters.require(schema, "getFields", List.class)) {
            fields.put(
                    Getters.require(field, "name", String.class),
                    Getters.get(record, "get", int.class, Getters.require(field, "pos", Integer.class)));
        }
        return fields;
    }

    private static Object entries(Set<?> entries) {
        Map<Object, Object> map = new HashMap<>();
        entries.forEach(entry -> map.put(((Map.Entry<?, ?>) entry).getKey(), ((Map.Entry<?, ?>) entry).getValue()));
        return map;
    }

    private static Object elements(Iterable<?> elements) {
        return StreamSupport.stream(elements.spliterator(), false).toList();
    }
}
