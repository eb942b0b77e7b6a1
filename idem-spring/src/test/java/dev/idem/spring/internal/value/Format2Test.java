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

    private static final String DIGEST = "49a53bc3326573b2506eef7a1de3f002";
    private static final String RESULT =
            "53cd460ac6ad20a24001001c58c1b35919c3fb01800100adaf1ebd7d0680820100010100338c7b5d2b4a5d360180090e0100"
                    + "f97971cb41a8a9d0474946d4010304010073b5ac676fd1c0df0100010302610100e23d5da31330dd18010010030a62797465"
                    + "730100c03a45a0c84971f1010201030e646563696d616c01004ca5855f23f92b0e03009604030c646f75626c650a00000000"
                    + "0000e03f0308666c616705010306696e740202030874657874030183c3a9eda080030874696d650100fb4fe4cb1a779ce4eb"
                    + "0f010100000080cab5ee0120030875756964010091d420bb9afa55ce010000000000000002000000000000000100b85d5ee3"
                    + "f8440bf501020001030180090e0104474946d4010309";

    enum Kind {
        GIFT
    }

    static class Line {
        long id = 7;
        Kind kind = Kind.GIFT;
        Line self = this;
    }

    @SuppressWarnings("ArrayRecordComponent")
    record Order(List<Line> lines, Set<String> tags, Map<String, Object> loose, Line[] array) {}

    @Test
    void anArgumentHasAFixedDigest() {
        assertThat(Values.digest(List.of(order(), "x".repeat(2000)))).hasToString(DIGEST);
    }

    @Test
    void aStoredResultStillOpens() {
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
