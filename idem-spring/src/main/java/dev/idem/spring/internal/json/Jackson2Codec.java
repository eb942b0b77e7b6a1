package dev.idem.spring.internal.json;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.DeserializationConfig;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.introspect.AnnotatedClass;
import com.fasterxml.jackson.databind.jsontype.NamedType;
import com.fasterxml.jackson.databind.module.SimpleModule;
import java.io.IOException;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;

/** The codec on Boot 3's Jackson. */
final class Jackson2Codec implements JsonCodec {

    private final ObjectMapper results;
    private final ObjectMapper arguments;
    private final Map<Type, ObjectWriter> writers = new ConcurrentHashMap<>();

    private Jackson2Codec(ObjectMapper application) {
        // An object with no visible property would look the same as every other.
        this.results = application
                .copy()
                .enable(SerializationFeature.FAIL_ON_EMPTY_BEANS)
                .disable(SerializationFeature.INDENT_OUTPUT, SerializationFeature.WRAP_ROOT_VALUE);
        this.arguments = results.copy()
                .enable(SerializationFeature.ORDER_MAP_ENTRIES_BY_KEYS)
                .disable(SerializationFeature.FAIL_ON_ORDER_MAP_BY_INCOMPARABLE_KEY)
                .registerModule(new SimpleModule("idem-sets").addSerializer(Set.class, new SortedSets()));
    }

    static @Nullable JsonCodec ofBean(BeanFactory beans) {
        ObjectMapper mapper = beans.getBeanProvider(ObjectMapper.class).getIfUnique();
        return mapper == null ? null : new Jackson2Codec(mapper);
    }

    static JsonCodec plain() {
        return new Jackson2Codec(new ObjectMapper().findAndRegisterModules());
    }

    @Override
    public byte[] encode(Object value, Type type) throws IOException {
        return writers.computeIfAbsent(type, unused -> results.writerFor(results.constructType(type)))
                .writeValueAsBytes(value);
    }

    @Override
    public @Nullable Object decode(byte[] bytes, Type type) throws IOException {
        return results.readValue(bytes, results.constructType(type));
    }

    @Override
    public byte[] describe(Object argument) throws IOException {
        return arguments.writeValueAsBytes(argument);
    }

    @Override
    public Collection<Class<?>> subtypesOf(Class<?> type) {
        DeserializationConfig config = results.getDeserializationConfig();
        AnnotatedClass annotated = config.introspectClassAnnotations(type).getClassInfo();
        return config.getSubtypeResolver().collectAndResolveSubtypesByClass(config, annotated).stream()
                .<Class<?>>map(NamedType::getType)
                .toList();
    }

    /** A set's order may differ from JVM to JVM. */
    @SuppressWarnings("rawtypes")
    private final class SortedSets extends JsonSerializer<Set> {
        @Override
        public void serialize(Set set, JsonGenerator json, SerializerProvider provider) throws IOException {
            List<String> elements = new ArrayList<>();
            for (Object element : set) {
                elements.add(arguments.writeValueAsString(element));
            }
            json.writeRawValue(elements.stream().sorted().collect(Collectors.joining(",", "[", "]")));
        }
    }
}
