package dev.idem.spring.internal.json;

import java.io.IOException;
import java.lang.reflect.Type;
import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonGenerator;
import tools.jackson.databind.DeserializationConfig;
import tools.jackson.databind.ObjectWriter;
import tools.jackson.databind.SerializationContext;
import tools.jackson.databind.SerializationFeature;
import tools.jackson.databind.ValueSerializer;
import tools.jackson.databind.introspect.AnnotatedClass;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.jsontype.NamedType;
import tools.jackson.databind.module.SimpleModule;

/** The codec on Boot 4's Jackson. */
final class Jackson3Codec implements JsonCodec {

    private final JsonMapper results;
    private final JsonMapper arguments;
    private final Map<Type, ObjectWriter> writers = new ConcurrentHashMap<>();

    private Jackson3Codec(JsonMapper application) {
        // An object with no visible property would look the same as every other.
        this.results = application
                .rebuild()
                .enable(SerializationFeature.FAIL_ON_EMPTY_BEANS)
                .disable(SerializationFeature.INDENT_OUTPUT, SerializationFeature.WRAP_ROOT_VALUE)
                .build();
        this.arguments = results.rebuild()
                .enable(SerializationFeature.ORDER_MAP_ENTRIES_BY_KEYS)
                .disable(SerializationFeature.FAIL_ON_ORDER_MAP_BY_INCOMPARABLE_KEY)
                .addModule(new SimpleModule("idem-sets").addSerializer(Set.class, new SortedSets()))
                .build();
    }

    static @Nullable JsonCodec ofBean(BeanFactory beans) {
        JsonMapper mapper = beans.getBeanProvider(JsonMapper.class).getIfUnique();
        return mapper == null ? null : new Jackson3Codec(mapper);
    }

    static JsonCodec plain() {
        return new Jackson3Codec(JsonMapper.builder().findAndAddModules().build());
    }

    @Override
    public byte[] encode(Object value, Type type) {
        return writers.computeIfAbsent(type, unused -> results.writerFor(results.constructType(type)))
                .writeValueAsBytes(value);
    }

    @Override
    public @Nullable Object decode(byte[] bytes, Type type) {
        return results.readValue(bytes, results.constructType(type));
    }

    @Override
    public byte[] describe(Object argument) throws IOException {
        try {
            return arguments.writeValueAsBytes(argument);
        } catch (JacksonException e) {
            throw new IOException(e);
        }
    }

    @Override
    public Collection<Class<?>> subtypesOf(Class<?> type) {
        DeserializationConfig config = results.deserializationConfig();
        AnnotatedClass annotated =
                config.classIntrospectorInstance().introspectClassAnnotations(results.constructType(type));
        return config.getSubtypeResolver().collectAndResolveSubtypesByClass(config, annotated).stream()
                .<Class<?>>map(NamedType::getType)
                .toList();
    }

    /** A set's order may differ from JVM to JVM. */
    @SuppressWarnings("rawtypes")
    private final class SortedSets extends ValueSerializer<Set> {
        @Override
        public void serialize(Set set, JsonGenerator json, SerializationContext context) {
            Set<?> elements = set;
            json.writeRawValue(elements.stream()
                    .map(arguments::writeValueAsString)
                    .sorted()
                    .collect(Collectors.joining(",", "[", "]")));
        }
    }
}
