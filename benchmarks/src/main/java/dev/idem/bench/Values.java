package dev.idem.bench;

import dev.idem.Idem;
import dev.idem.spi.StateCodec;
import dev.idem.spi.ValueCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.internal.json.Codecs;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Times the digest of an argument, and the storing and replaying of a result, by their fields and as the JSON of format 1. */
final class Values {

    record Line(long id, String sku, BigDecimal price, Instant at) {}

    record Order(String number, List<Line> lines, Map<String, Object> extras, String note) {}

    /** The sizes are those of the JSON. */
    private static final List<Integer> SIZES = List.of(100, 10 << 10, 1 << 20);

    private static final int LINE_BYTES = 76;
    private static final int ENTRY_BYTES = 22;

    private Values() {}

    static void compare(Testbed testbed) throws Exception {
        ValueCodec fields = testbed.bean(Idem.class).engine().values();
        ValueCodec json = new ValueCodec(((StateCodec) Codecs.of(testbed.beans())).format1(), Integer.MAX_VALUE);
        Map<String, IntFunction<Order>> shapes = new LinkedHashMap<>();
        shapes.put("records", Values::withLines);
        shapes.put("a map", Values::withEntries);
        shapes.put("text", bytes -> new Order("A1", List.of(), Map.of(), "word ".repeat(bytes / 5)));
        for (Map.Entry<String, IntFunction<Order>> shape : shapes.entrySet()) {
            for (int bytes : SIZES) {
                Order order = shape.getValue().apply(bytes);
                String title = shape.getKey() + ", " + bytes + " bytes: ";
                testbed.onThreads(title + "digest", 1)
                        .add("JSON", repeating(testbed, () -> digest(json, order)))
                        .add("fields", repeating(testbed, () -> digest(fields, order)))
                        .run();
                testbed.onThreads(title + "store and replay", 1)
                        .add("JSON", repeating(testbed, () -> replay(json, order)))
                        .add("fields", repeating(testbed, () -> replay(fields, order)))
                        .run();
            }
        }
    }

    private static Order withLines(int bytes) {
        List<Line> lines = IntStream.range(0, bytes / LINE_BYTES)
                .mapToObj(i -> new Line(
                        10_000_000L + i,
                        "sku-" + i,
                        BigDecimal.valueOf(1999 + i, 2),
                        Instant.ofEpochSecond(1_800_000_000L + i)))
                .toList();
        return new Order("A1", lines, Map.of(), "");
    }

    private static Order withEntries(int bytes) {
        Map<String, Object> entries = new HashMap<>();
        for (int i = 0; i < bytes / ENTRY_BYTES; i++) {
            entries.put("field-" + i, i % 2 == 0 ? "value " + i : (Object) (1_000_000 + i));
        }
        return new Order("A1", List.of(), entries, "");
    }

    private static Object digest(ValueCodec codec, Order order) {
        Digester content = new Digester();
        codec.digestInto(order, Order.class, IgnoredFields.NONE, content);
        return content.finish();
    }

    private static Object replay(ValueCodec codec, Order order) {
        byte[] stored =
                Objects.requireNonNull(codec.encode("bench", order, Order.class).bytes());
        return Objects.requireNonNull(codec.decode("bench", stored, Order.class));
    }

    /** Checks that the work gives the same at the end as it did at first. */
    private static Sweep.Load repeating(Testbed testbed, Supplier<Object> work) {
        return (threads, length) -> {
            Object first = work.get();
            AtomicReference<Object> last = new AtomicReference<>(first);
            Turn turn = testbed.calls.plain(() -> last.lazySet(work.get())).run(threads, length);
            if (!first.equals(last.get())) {
                throw new IllegalStateException("The work gave two different values");
            }
            return turn;
        };
    }
}
