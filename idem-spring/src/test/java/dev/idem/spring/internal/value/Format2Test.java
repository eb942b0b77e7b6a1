package dev.idem.spring.internal.value;

import static org.assertj.core.api.Assertions.assertThat;

import java.math.BigDecimal;
import java.time.OffsetDateTime;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import org.junit.jupiter.api.Test;

/** What format 2 makes of one value. Every release must give this digest and open these bytes, so never change the constants. */
class Format2Test {

    private static final String DIGEST = "@D";
    private static final String RESULT = "@R";

    enum Kind {
        GIFT
    }

    static class Line {
        long id = 7;
        Kind kind = Kind.GIFT;
        Line self = this;
    }

    record Order(List<Line> lines, Set<String> tags, Map<String, Object> loose, Line[] array) {}

    @Test
    void anArgumentHasAFixedDigest() {
        assertThat(Values.digest(List.of(order(), "x".repeat(2000)))).hasToString(DIGEST);
    }

    @Test
    void aStoredResultStillOpens() {
        System.out.println("PIN " + Values.digest(List.of(order(), "x".repeat(2000))) + " "
                + HexFormat.of().formatHex(Values.store(order(), Order.class)));
        assertThat(Values.CODEC.decode("test", HexFormat.of().parseHex(RESULT), Order.class))
                .usingRecursiveComparison()
                .withStrictTypeChecking()
                .isEqualTo(order());
    }

    private static Order order() {
        Map<String, Object> loose = new TreeMap<>(Map.of(
                "int",
                1,
                "double",
                0.5,
                "decimal",
                new BigDecimal("1.50"),
                "uuid",
                new UUID(1, 2),
                "bytes",
                new byte[] {1},
                "time",
                OffsetDateTime.parse("2027-01-01T00:00:00.5+08:00"),
                "text",
                "\u00e9\ud800",
                "flag",
                true));
        return new Order(List.of(new Line()), Set.of("a"), loose, new Line[] {null, new Line()});
    }
}
