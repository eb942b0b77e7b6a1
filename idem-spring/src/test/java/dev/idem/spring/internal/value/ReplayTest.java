package dev.idem.spring.internal.value;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import dev.idem.Codec;
import dev.idem.IdemException;
import dev.idem.spring.internal.json.Codecs;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Timestamp;
import java.time.DayOfWeek;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.Currency;
import java.util.Date;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import javax.xml.datatype.DatatypeFactory;
import org.apache.avro.util.Utf8;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.beans.factory.support.DefaultListableBeanFactory;
import org.springframework.core.ParameterizedTypeReference;
import org.springframework.util.LinkedCaseInsensitiveMap;
import tools.jackson.databind.json.JsonMapper;

@SuppressWarnings({"JdkObsolete", "JavaUtilDate", "serial"})
class ReplayTest {

    record Envelope<T>(int code, T data) {}

    static class Outcome {}

    static class Declined extends Outcome {}

    @JsonSubTypes(@JsonSubTypes.Type(Refused.class))
    interface Answer {}

    record Refused(String reason) implements Answer {}

    record Masking(String phone) {
        Masking {
            phone = "*" + phone;
        }
    }

    static class Ajax extends HashMap<String, Object> {
        int code;

        Ajax() {
            put("default", true);
        }
    }

    static class Status {
        static final Status OK = new Status();
    }

    static class Reused {
        static final Reused OK = new Reused();
        String data;
    }

    static class Guarded {
        final transient Object lock = new Object();
        int count;
    }

    static class Unmakeable {
        final transient Object lock;

        Unmakeable(Object lock) {
            this.lock = lock;
        }
    }

    static class Crew {
        Set<Crew> all = new HashSet<>();
        List<String> zone;

        @Override
        public boolean equals(Object other) {
            return other instanceof Crew that && Objects.equals(zone, that.zone);
        }

        @Override
        public int hashCode() {
            return Objects.hashCode(zone);
        }
    }

    static Stream<Object> looseValues() throws IOException {
        Map<String, Object> row = new LinkedCaseInsensitiveMap<>();
        row.put("ID", 1L);
        Map<String, Object> insensitive = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        insensitive.put("a", 1);
        return Stream.of(
                5L,
                (short) 5,
                'c',
                0.1f,
                new BigDecimal("1.2300000000000000000000000"),
                BigInteger.TEN.pow(40),
                "\ud800",
                OffsetDateTime.parse("2027-01-01T00:00:00.000000001+08:00"),
                ZonedDateTime.parse("2026-10-25T02:30+01:00[Europe/Berlin]"),
                Timestamp.from(Instant.ofEpochSecond(1, 123_456_789)),
                new Date(1),
                new java.sql.Date(1),
                UUID.randomUUID(),
                URI.create("a:b"),
                Locale.forLanguageTag("zh-Hant-TW"),
                Currency.getInstance("EUR"),
                Path.of("a", "b"),
                ByteBuffer.wrap(new byte[] {1}),
                Optional.of(5L),
                Optional.empty(),
                DayOfWeek.MONDAY,
                List.of(),
                List.of(1L),
                List.of(1, 2, 3),
                Stream.of(1, null).toList(),
                Arrays.asList(1, null),
                new LinkedList<>(List.of(1)),
                Collections.emptyList(),
                Collections.singletonList(1),
                Collections.unmodifiableList(new ArrayList<>(List.of(1))),
                Set.of(1),
                Set.of(1, 2, 3),
                new TreeSet<>(Set.of(2, 1)),
                EnumSet.of(DayOfWeek.FRIDAY),
                Collections.singleton(1),
                Map.of(),
                Map.of(1L, 2L),
                Collections.singletonMap("a", null),
                Collections.unmodifiableMap(Collections.singletonMap("a", 1)),
                new EnumMap<>(Map.of(DayOfWeek.FRIDAY, 1)),
                insensitive,
                EnumSet.noneOf(DayOfWeek.class),
                Collections.unmodifiableSortedSet(new TreeSet<>(Set.of(1))),
                row,
                Map.entry("a", 1L),
                UTF_8,
                InetAddress.getByAddress(new byte[] {127, 0, 0, 1}),
                DatatypeFactory.newDefaultInstance().newXMLGregorianCalendar("2027-01-01T00:00:00.5+08:00"));
    }

    @ParameterizedTest
    @MethodSource("looseValues")
    void aValueInALoosePlaceComesBackEqualAndOfItsOwnClass(Object value) {
        Object replay =
                Values.replay(new Envelope<>(200, value), new ParameterizedTypeReference<Envelope<?>>() {}.getType());

        assertThat(((Envelope<?>) replay).data())
                .isEqualTo(value)
                .hasSameClassAs(value)
                .hasToString(value.toString());
    }

    @Test
    void aSubtypeIsReplayedOnlyIfItIsSealedOrDeclaredToJackson() {
        Graphs.Payment voucher = new Graphs.Voucher("1", Graphs.Colour.GREEN);

        assertThat(Values.replay(voucher, Graphs.Payment.class)).isEqualTo(voucher);
        assertThat(Values.replay(new Refused("no"), Answer.class)).isEqualTo(new Refused("no"));
        assertThat(Values.replay(new Outcome(), Outcome.class)).isExactlyInstanceOf(Outcome.class);
        assertRefused(new Declined(), Outcome.class);
        assertRefused(new Declined(), Object.class);
    }

    @Test
    void aSubtypeThatWasRegisteredWithEitherMapperIsReplayed() throws IOException {
        ObjectMapper second = new ObjectMapper();
        second.registerSubtypes(Declined.class);
        for (Object mapper : List.of(
                second, JsonMapper.builder().registerSubtypes(Declined.class).build())) {
            DefaultListableBeanFactory beans = new DefaultListableBeanFactory();
            beans.registerSingleton("mapper", mapper);
            Codec codec = Codecs.of(beans);

            assertThat(codec.decode(codec.encode(new Declined(), Outcome.class), Outcome.class))
                    .isExactlyInstanceOf(Declined.class);
        }
    }

    @Test
    void resultsOfLibrariesAreReplayed() throws IOException {
        JsonNode tree = new ObjectMapper()
                .createObjectNode()
                .put("id", 1L)
                .put("sum", new BigDecimal("1.5"))
                .put("ok", true)
                .putNull("no");
        Object tree3 = new JsonMapper().readTree("{\"a\":[1,\"b\",2.5]}");
        Struct struct = Struct.newBuilder()
                .putFields("a", Value.newBuilder().setBoolValue(true).build())
                .build();

        assertThat(Values.replay(tree, JsonNode.class)).isEqualTo(tree);
        assertThat(Values.replay(tree3, tools.jackson.databind.JsonNode.class)).isEqualTo(tree3);
        assertThat(Values.replay(struct, Struct.class)).isEqualTo(struct);
        assertThat(Values.replay(new Utf8("a"), CharSequence.class)).isEqualTo(new Utf8("a"));
        assertThat(Values.replay(Map.of("a", 1).keySet(), Set.class)).isEqualTo(Set.of("a"));
    }

    @Test
    void aMapWithFieldsAConstantAndAnObjectWithAHelperComeBackWhole() {
        Ajax ajax = new Ajax();
        ajax.clear();
        ajax.put("id", 1L);
        ajax.code = 7;
        Guarded guarded = new Guarded();
        guarded.count = 3;

        assertThat((Ajax) Values.replay(ajax, Ajax.class))
                .isEqualTo(ajax)
                .satisfies(replay -> assertThat(((Ajax) replay).code).isEqualTo(7));
        assertThat(Values.replay(Status.OK, Status.class)).isSameAs(Status.OK);
        assertThat((Guarded) Values.replay(guarded, Guarded.class))
                .matches(replay -> replay.lock != null && replay.count == 3);
    }

    @Test
    void aConstantThatEachCallFillsIsReplayedAsItWas() {
        Reused.OK.data = "alice";
        byte[] stored = Values.store(Reused.OK, Reused.class);
        Reused.OK.data = "bob";

        assertThat(Values.CODEC.decode("test", stored, Reused.class)).hasFieldOrPropertyWithValue("data", "alice");
    }

    @Test
    void aSetFindsItsElementsEvenIfTheyLeadBackToIt() {
        Crew first = new Crew();
        first.zone = List.of("north");
        first.all.add(first);

        Crew replay = (Crew) Values.replay(first, Crew.class);

        assertThat(replay.all.contains(replay)).isTrue();
    }

    @Test
    void whatWouldComeBackChangedIsRefused() {
        List<Object> loop = new ArrayList<>();
        Envelope<Object> inLoop = new Envelope<>(1, loop);
        loop.add(inLoop);
        Object deep = List.of();
        for (int i = 0; i < 100_000; i++) {
            deep = List.of(deep);
        }

        assertRefused(new Masking("123"), Masking.class);
        assertRefused(new Unmakeable(new Object()), Unmakeable.class);
        assertRefused(new TreeSet<String>(Comparator.comparing(String::length)), Set.class);
        assertRefused(new Locale("zh_CN"), Locale.class);
        assertRefused(inLoop, Envelope.class);
        assertRefused(deep, List.class);
    }

    @Test
    void guavasCollectionsComeBackAsPlainOnesWhereTheDeclaredTypeAllowsThat() {
        Type loose = new ParameterizedTypeReference<Map<String, List<Long>>>() {}.getType();
        Type exact = new ParameterizedTypeReference<ImmutableList<Long>>() {}.getType();

        assertThat(Values.replay(ImmutableMap.of("a", ImmutableList.of(1L, 2L)), loose))
                .isEqualTo(Map.of("a", List.of(1L, 2L)));
        assertThat(Values.store(ImmutableList.of(1L, 2L), exact)).isNull();
    }

    /** Neither of the large ones would fit into the heap as bytes. */
    @Test
    void encodingStopsAtTheMaxResultSize() {
        Type texts = new ParameterizedTypeReference<List<String>>() {}.getType();
        String text = "x".repeat(100_000);

        assertThat(Values.store(Collections.nCopies(10, text), texts)).hasSizeGreaterThan(1_000_000);
        assertThat(Values.store(Collections.nCopies(11, text), texts)).isNull();
        assertThat(Values.store(Collections.nCopies(1_000_000, text), texts)).isNull();
        assertThat(Values.store(Collections.nCopies(Integer.MAX_VALUE, text), texts))
                .isNull();
    }

    @Test
    void aResultIsNotReplayedAsAnotherDeclaredType() {
        byte[] stored = Values.store(List.of(1L), new ParameterizedTypeReference<List<Long>>() {}.getType());

        assertThatThrownBy(() -> Values.CODEC.decode(
                        "test", stored, new ParameterizedTypeReference<List<String>>() {}.getType()))
                .isInstanceOf(IdemException.Duplicate.class);
    }

    @Test
    void aResultIsReplayedInALaterDeploymentOnlyIfItsClassesAreUnchanged(@TempDir Path folder) throws Exception {
        String fields = "public long amount = 5; public Kind kind = Kind.B; public Line[] lines = {new Line()};";
        String line = " public static final class Line { int count = 1; }";
        Class<?> first = compile(folder.resolve("first"), fields + line + " enum Kind {A, B}");
        byte[] stored = Values.store(first.getConstructor().newInstance(), first);

        Class<?> reordered = compile(folder.resolve("same"), fields + line + " enum Kind {NEW, B, A} void added() {}");
        assertThat(Values.CODEC.decode("test", stored, reordered))
                .hasFieldOrPropertyWithValue("amount", 5L)
                .extracting("kind")
                .hasToString("B");
        for (String changed : List.of(
                fields.replace("amount", "total") + line,
                fields.replace("long", "int") + line,
                fields + " String note;" + line,
                fields + line.replace("count", "number"))) {
            Class<?> later = compile(folder.resolve("v" + changed.hashCode()), changed + " enum Kind {A, B}");
            assertThatThrownBy(() -> Values.CODEC.decode("test", stored, later), changed)
                    .isInstanceOf(IdemException.Duplicate.class);
        }
    }

    @Test
    void aTypeThatCanNeverBeReplayedIsKnownBeforeThereIsAResult() {
        assertThat(Values.CODEC.whyNeverReplayed(InputStream.class)).contains("InputStream");
        assertThat(Values.CODEC.whyNeverReplayed(new ParameterizedTypeReference<Envelope<List<Codec>>>() {}.getType()))
                .contains("Codec", "sealed");
        assertThat(List.<Type>of(
                        Graphs.Node.class,
                        Answer.class,
                        Object.class,
                        long.class,
                        Void.class,
                        JsonNode.class,
                        Ajax.class))
                .allSatisfy(
                        type -> assertThat(Values.CODEC.whyNeverReplayed(type)).isNull());
    }

    private static void assertRefused(Object result, Type declared) {
        assertThatThrownBy(() -> Values.replay(result, declared)).isInstanceOf(IdemException.Duplicate.class);
    }

    private static Class<?> compile(Path folder, String body) throws Exception {
        Path source = Files.writeString(
                Files.createDirectories(folder).resolve("Receipt.java"), "public class Receipt {" + body + "}");
        assertThat(ToolProvider.getSystemJavaCompiler()
                        .run(null, null, null, "-proc:none", "-cp", folder.toString(), source.toString()))
                .isZero();
        return new URLClassLoader(new URL[] {folder.toUri().toURL()}).loadClass("Receipt");
    }
}
