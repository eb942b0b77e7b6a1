package dev.idem.spring.internal.value;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.HashMultiset;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.ImmutableTable;
import com.google.common.collect.Multimap;
import com.google.common.collect.Range;
import com.google.protobuf.ByteString;
import com.google.protobuf.BytesValue;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import dev.idem.IdemException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.Principal;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.util.Utf8;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.target.HotSwappableTargetSource;
import org.springframework.context.ApplicationEvent;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.messaging.support.MessageBuilder;

class StateDigestTest {

    private static final Schema PAID = SchemaBuilder.record("Paid")
            .fields()
            .requiredString("no")
            .requiredBytes("id")
            .endRecord();

    static class Link {
        Object next;
        Object other;

        Link(Object next) {
            this.next = next;
        }
    }

    record User(String getName, long id) implements Principal {}

    static class Table {
        transient List<Integer> entries;
    }

    @SuppressWarnings("serial")
    static class SelfStoring extends Table implements Serializable {
        private void writeObject(ObjectOutputStream out) throws IOException {
            out.writeObject(entries);
        }
    }

    static class Payout {
        @JsonProperty(value = "to", access = JsonProperty.Access.WRITE_ONLY)
        String account = "A";

        long sentAt;
        transient int cachedHash;
    }

    @SuppressWarnings("serial")
    static class Rows extends ArrayList<String> {
        int page;
    }

    @SuppressWarnings("serial")
    static class Paid extends ApplicationEvent {
        final String number;

        Paid(Object source, String number, long millis) {
            super(source, Clock.fixed(Instant.ofEpochMilli(millis), ZoneOffset.UTC));
            this.number = number;
        }
    }

    /** Each makes an argument from a number that is its content, and one that differs between repeats. */
    interface Sample {
        Object of(int content, int delivery) throws Exception;
    }

    static Stream<Named<Sample>> samples() {
        return Stream.of(
                sample("protobuf", (content, delivery) -> {
                    Struct.Builder struct = Struct.newBuilder();
                    for (String name : delivery == 0 ? List.of("a", "b") : List.of("b", "a")) {
                        struct.putFields(
                                name, Value.newBuilder().setNumberValue(content).build());
                    }
                    return struct.build();
                }),
                sample("protobuf bytes", (content, delivery) -> BytesValue.of(ByteString.copyFromUtf8("n" + content))),
                sample(
                        "Avro",
                        (content, delivery) -> new GenericRecordBuilder(PAID)
                                .set("no", delivery == 0 ? "A" : new Utf8("A"))
                                .set("id", ByteBuffer.wrap(new byte[] {(byte) content}))
                                .build()),
                sample(
                        "a message's payload",
                        (content, delivery) -> MessageBuilder.withPayload(new Link(content))
                                .setHeader("kafka_offset", delivery)
                                .build()),
                sample(
                        "a message's header",
                        (content, delivery) -> MessageBuilder.withPayload("x")
                                .setHeader("account", content)
                                .build()),
                sample("a Kafka record", (content, delivery) -> new ConsumerRecord<>("t", 0, delivery, "k", content)),
                sample("an event", (content, delivery) -> new Paid("shop", "n" + content, delivery)),
                sample("an event's source", (content, delivery) -> new Paid(content, "n", delivery)),
                sample(
                        "resources",
                        (content, delivery) ->
                                List.of(new ByteArrayResource(new byte[] {(byte) content}, "d" + delivery))),
                sample(
                        "a JSON tree",
                        (content, delivery) -> new ObjectMapper()
                                .readTree(
                                        delivery == 0
                                                ? "{\"a\":[" + content + "],\"b\":null}"
                                                : "{\"b\":null,\"a\":[" + content + ".0]}")),
                sample(
                        "numbers",
                        (content, delivery) ->
                                List.of(delivery == 0 ? (Object) content : BigDecimal.valueOf(content * 100L, 2))),
                sample("a whole number of 19 digits", (content, delivery) -> {
                    long id = Long.MAX_VALUE - content;
                    return List.of(delivery == 0 ? (Object) id : BigInteger.valueOf(id));
                }),
                sample("an exception", (content, delivery) -> new IllegalStateException("n" + content)),
                sample("a lambda", (content, delivery) -> new Link((Supplier<Integer>) () -> content)),
                sample(
                        "a lock beside data",
                        (content, delivery) -> List.of(new ReentrantLock(), new Object(), content)),
                sample("a closed JDK class", (content, delivery) -> new AtomicIntegerArray(new int[] {content})),
                sample("a list with a field", (content, delivery) -> {
                    Rows rows = new Rows();
                    rows.page = content;
                    return rows;
                }),
                sample("hidden and transient fields", (content, delivery) -> {
                    Payout payout = new Payout();
                    payout.account = "n" + content;
                    payout.cachedHash = delivery;
                    return payout;
                }),
                sample("a Kafka record's own id", (content, delivery) -> {
                    ConsumerRecord<String, String> record = new ConsumerRecord<>("t", 0, delivery, "k", "v");
                    record.headers()
                            .add("id", new byte[] {(byte) content})
                            .add("traceparent", new byte[] {(byte) delivery});
                    return record;
                }),
                sample("a principal with more than a name", (content, delivery) -> new Link(new User("bob", content))),
                sample("a transient field of a class that stores itself", (content, delivery) -> {
                    SelfStoring object = new SelfStoring();
                    object.entries = List.of(content);
                    return object;
                }),
                sample("a scoped proxy", (content, delivery) -> {
                    ProxyFactory proxy = new ProxyFactory();
                    proxy.setTargetSource(new HotSwappableTargetSource(new Link(content)));
                    return proxy.getProxy();
                }),
                sample("cycles that a set leads into in any order", (content, delivery) -> {
                    Link order = new Link(null);
                    Link product = new Link(null);
                    List<Link> lines = List.of(new Link(content), new Link(-1));
                    lines.forEach(line -> line.other = List.of(order, product));
                    product.next = lines;
                    order.next = new LinkedHashSet<>(delivery == 0 ? lines : List.of(lines.get(1), lines.get(0)));
                    return order;
                }),
                sample("cycles in a set whose elements differ only far down", (content, delivery) -> {
                    Link order = new Link(null);
                    Link product = new Link(null);
                    List<Link> lines = List.of(new Link(chainTo(content)), new Link(chainTo(-1)));
                    lines.forEach(line -> line.other = List.of(order, product));
                    product.next = lines;
                    order.next = new LinkedHashSet<>(delivery == 0 ? lines : List.of(lines.get(1), lines.get(0)));
                    return order;
                }),
                sample("a cycle beside a long part that is shared or copied", (content, delivery) -> {
                    Link part = new Link("x".repeat(5000) + content);
                    Link root = new Link(List.of(part, delivery == 0 ? part : new Link("x".repeat(5000) + content)));
                    root.other = root;
                    return root;
                }),
                sample(
                        "a many-to-many association with a walk that is over the limit on depth",
                        (content, delivery) -> {
                            List<Link> ring = IntStream.range(0, 2 * StateDigest.MAX_DEPTH)
                                    .mapToObj(id -> new Link(id == 700 ? -content : id))
                                    .toList();
                            for (int i = 0; i < ring.size(); i++) {
                                ring.get(i).other =
                                        List.of(ring.get(Math.max(i - 1, 0)), ring.get((i + 1) % ring.size()));
                            }
                            return ring.get(0);
                        }),
                sample(
                        "Guava's collections",
                        (content, delivery) -> List.of(
                                ImmutableMap.of("a", ImmutableList.of(content)),
                                delivery == 0 ? ImmutableSet.of(1, 2) : ImmutableSet.of(2, 1))),
                sample("Guava's multimap", (content, delivery) -> {
                    Multimap<String, Integer> lines = ArrayListMultimap.create();
                    lines.put("a", content);
                    return delivery == 0 ? lines : viewed(lines);
                }),
                sample("Guava's immutable multimap", (content, delivery) -> {
                    Multimap<String, Integer> lines = ImmutableListMultimap.of("a", content, "b", 5);
                    return delivery == 0 ? lines : viewed(lines);
                }),
                sample(
                        "Guava's multiset",
                        (content, delivery) -> HashMultiset.create(
                                delivery == 0
                                        ? List.of("Aa", "BB", "n" + content)
                                        : List.of("BB", "Aa", "n" + content))),
                sample(
                        "Guava's table, range and optional",
                        (content, delivery) -> List.of(
                                ImmutableTable.of("r", "c", 1),
                                Range.closed(0, content),
                                com.google.common.base.Optional.of(1))),
                sample("a cycle", (content, delivery) -> {
                    Link root = new Link(null);
                    Link inner = new Link(null);
                    root.next = inner;
                    inner.next = content == 1 ? root : inner;
                    return root;
                }),
                sample("shared and copied parts", (content, delivery) -> {
                    Link part = new Link("x".repeat(5000) + content);
                    return List.of(part, delivery == 0 ? part : new Link("x".repeat(5000) + content));
                }));
    }

    @ParameterizedTest
    @MethodSource("samples")
    void aRepeatHasTheSameDigestAndOtherContentHasAnother(Sample sample) throws Exception {
        Object first = sample.of(1, 0);

        assertThat(Values.digest(first))
                .isEqualTo(Values.digest(first))
                .isEqualTo(Values.digest(sample.of(1, 1)))
                .isNotEqualTo(Values.digest(sample.of(2, 0)));
    }

    @Test
    void ignoreKnowsAFieldByItsOwnNameAndByThoseThatItHasInJson() {
        Payout later = new Payout();
        later.sentAt = 5;
        later.account = "B";

        for (String[] paths : List.of(new String[] {"p.sentAt", "p.account"}, new String[] {"p.sent_at", "p.to"})) {
            assertThat(Values.digest(Map.of("p", List.of(later)), paths))
                    .isEqualTo(Values.digest(Map.of("p", List.of(new Payout())), paths));
        }
        assertThat(Values.digest(later, "sentAt")).isNotEqualTo(Values.digest(new Payout(), "sentAt"));
    }

    @Test
    void aStreamInAFieldIsRefusedWithAdviceAndIsNotUsedUp() throws IOException {
        InputStream stream = new ByteArrayInputStream(new byte[3]);

        assertThatThrownBy(() -> Values.digest(new Link(stream)))
                .hasMessageContainingAll("ByteArrayInputStream", "ignore");
        assertThat(stream.available()).isEqualTo(3);
    }

    @Test
    void anArgumentPastALimitIsRefusedAndOneAtTheLimitIsNot() {
        assertThat(Values.digest(chain(StateDigest.MAX_DEPTH)))
                .isNotEqualTo(Values.digest(chain(StateDigest.MAX_DEPTH - 1)));
        assertThatThrownBy(() -> Values.digest(chain(100_000)))
                .isInstanceOf(IdemException.TooLarge.class)
                .hasMessageContaining("1000 deep");
        assertThatThrownBy(() -> Values.digest(Collections.nCopies(Integer.MAX_VALUE, "x")))
                .isInstanceOf(IdemException.TooLarge.class)
                .hasMessageContaining("5000000 values");
    }

    @Test
    void aLongRingOfEqualObjectsIsRefused() {
        List<Link> ring = Stream.generate(() -> new Link(null)).limit(10_000).toList();
        for (int i = 0; i < ring.size(); i++) {
            ring.get(i).next = i == 0 ? null : ring.get(i - 1);
            ring.get(i).other = ring.get((i + 1) % ring.size());
        }

        assertThatThrownBy(() -> Values.digest(ring.get(0)))
                .isInstanceOf(IdemException.TooLarge.class)
                .hasMessageContaining("in cycles");
    }

    /** Walking each path of these would pass the limit on values many times over. */
    @Test
    void objectsThatAreSharedOftenAreWalkedOnce() {
        Link doubling = new Link("end");
        for (int i = 0; i < 200; i++) {
            doubling = new Link(doubling);
            doubling.other = doubling.next;
        }
        List<Link> all = Stream.generate(() -> new Link(null)).limit(100).toList();
        all.forEach(link -> link.next = new ArrayList<>(all));

        assertThat(Values.digest(doubling)).isNotEqualTo(Values.digest(all));
    }

    private static Named<Sample> sample(String name, Sample sample) {
        return Named.of(name, sample);
    }

    private static Link chainTo(Object end) {
        return new Link(new Link(new Link(end)));
    }

    /** Guava makes these views when they are first asked for, and keeps them in fields. */
    private static Object viewed(Multimap<String, Integer> lines) {
        assertThat(List.of(lines.asMap(), lines.keySet(), lines.entries(), lines.values()))
                .hasSize(4);
        return lines;
    }

    private static Link chain(int depth) {
        Link link = null;
        for (int i = 0; i < depth; i++) {
            link = new Link(link);
        }
        return link;
    }
}
