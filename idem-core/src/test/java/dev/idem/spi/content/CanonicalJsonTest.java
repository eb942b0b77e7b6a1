package dev.idem.spi.content;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.store.Digest;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.PropertyDefaults;
import net.jqwik.api.Provide;

@PropertyDefaults(tries = 400)
class CanonicalJsonTest {

    @Provide
    Arbitrary<Object> values() {
        Arbitrary<String> text = Arbitraries.oneOf(
                Arbitraries.of("", "a", "b", "\"", "😀"), Arbitraries.strings().ofMaxLength(60));
        Arbitrary<Object> number = Combinators.combine(
                        Arbitraries.longs(), Arbitraries.integers().between(-5, 5))
                .as((digits, scale) -> BigDecimal.valueOf(digits, scale).stripTrailingZeros());
        return Arbitraries.recursive(
                () -> Arbitraries.oneOf(
                        text.asGeneric(), number, Arbitraries.of(true, false).asGeneric()),
                inner -> Arbitraries.oneOf(
                        inner,
                        inner.list().ofMaxSize(4).asGeneric(),
                        Arbitraries.maps(text, inner).ofMaxSize(4).asGeneric()),
                3);
    }

    @Property(seed = "1")
    void everySpellingOfAValueHasOneDigest(@ForAll("values") Object value, @ForAll long seed) {
        Random random = new Random(seed);
        byte[] first = spell(value, random).getBytes(UTF_8);

        assertThat(CanonicalJson.of(first, IgnoredFields.NONE)).isNotNull();
        assertThat(digest(spell(value, random))).isEqualTo(digest(first));
    }

    @Property(seed = "2")
    void differentValuesHaveDifferentDigests(
            @ForAll("values") Object one, @ForAll("values") Object other, @ForAll long seed) {
        Random random = new Random(seed);

        assertThat(digest(spell(one, random)).equals(digest(spell(other, random))))
                .isEqualTo(one.equals(other));
    }

    @Property(seed = "3")
    void damagedJsonIsDigestedWithoutAnError(@ForAll("values") Object value, @ForAll long seed) {
        Random random = new Random(seed);
        byte[] json = spell(value, random).getBytes(UTF_8);
        byte[] cut = Arrays.copyOf(json, 1 + random.nextInt(json.length));
        cut[random.nextInt(cut.length)] = (byte) "\\\"{}[],:u.e-0\u00ff".charAt(random.nextInt(14));

        assertThat(digest(cut)).isEqualTo(digest(cut.clone()));
    }

    @Property(seed = "4")
    void noTwoSequencesOfPartsMeet(
            @ForAll List<String> parts, @ForAll String left, @ForAll char middle, @ForAll String right) {
        Digester one = new Digester();
        Digester other = new Digester();
        parts.forEach(one::text);
        parts.forEach(other::text);

        assertThat(one.text(left + middle).text(right).finish())
                .isNotEqualTo(other.text(left).text(middle + right).finish());
    }

    @Property(seed = "5")
    void textThatIsStreamedHasTheSameDigestWhereverItsWindowEnds(@ForAll("values") Object value, @ForAll long seed)
            throws IOException {
        Random random = new Random(seed);
        String json = spell(value, random);
        String padding = " ".repeat(Math.max(0, 8192 - random.nextInt(json.length() + 1)));

        for (String text : List.of(padding + json, padding + json.substring(0, json.length() / 2))) {
            LargeJson large = new LargeJson(() -> new ByteArrayInputStream(text.getBytes(UTF_8)));
            assertThat(new Digester().json(large, IgnoredFields.NONE).finish()).isEqualTo(digest(text));
        }
    }

    @Example
    void theDensestTextsFitTheMemoryThatTheyName() throws IOException {
        for (String text : List.of(
                "[" + "1.5,".repeat(10_000) + "1]",
                "[" + "1.2345678901,".repeat(10_000) + "1]",
                "[" + "'',".repeat(10_000) + "1]",
                "{" + "'':0,".repeat(10_000) + "'':0}",
                "{" + "'':1.5,".repeat(10_000) + "'':0}",
                "['" + ":,".repeat(10_000) + "']")) {
            byte[] bytes = text.replace('\'', '"').getBytes(UTF_8);
            LargeJson large = new LargeJson(() -> new ByteArrayInputStream(bytes));

            assertThat(large.memory())
                    .isGreaterThan(
                            requireNonNull(large.canonical(IgnoredFields.NONE)).bytes().length)
                    .isLessThan(3L * bytes.length);
        }
    }

    @Example
    void valuesThatLookAlikeStayApart() {
        assertThat(Stream.of(
                                "1",
                                "10",
                                "0.1",
                                "-1",
                                "1.1",
                                "11",
                                "101",
                                "1.01",
                                "0",
                                "\"1\"",
                                "[1]",
                                "[[1]]",
                                "[1,[]]",
                                "[[],1]",
                                "{}",
                                "[]",
                                "null",
                                "\"\"",
                                "\"\\ud800\"",
                                "\"\\ud801\"",
                                "\"?\"",
                                "1e9999999999999999999",
                                "")
                        .map(CanonicalJsonTest::digest))
                .doesNotHaveDuplicates();
    }

    @Example
    void theDepthHasALimit() {
        assertThat(digest("[".repeat(1000) + "]".repeat(1000))).isEqualTo(digest("[ ".repeat(1000) + "]".repeat(1000)));
        assertThatThrownBy(() -> digest("[".repeat(1001))).isInstanceOf(IdemException.TooLarge.class);
    }

    private static Digest digest(String json) {
        return digest(json.getBytes(UTF_8));
    }

    private static Digest digest(byte[] json) {
        return new Digester().json(json, IgnoredFields.NONE).finish();
    }

    private static String spell(Object value, Random random) {
        String space = List.of("", " ", "\r\n\t").get(random.nextInt(3));
        if (value instanceof Map<?, ?> map) {
            List<String> members = new ArrayList<>();
            map.forEach((name, member) -> members.add(spell(name, random) + ":" + spell(member, random)));
            Collections.shuffle(members, random);
            return "{" + space + String.join(",", members) + "}";
        }
        if (value instanceof List<?> list) {
            return list.stream()
                    .map(each -> spell(each, random))
                    .collect(Collectors.joining(",", space + "[", space + "]"));
        }
        if (value instanceof BigDecimal number) {
            int shift = random.nextInt(7) - 3;
            BigDecimal moved = number.movePointLeft(shift);
            return moved.setScale(moved.scale() + random.nextInt(3)).toPlainString()
                    + (shift == 0 ? "" : "E" + shift)
                    + space;
        }
        if (value instanceof String text) {
            return text.codePoints()
                    .mapToObj(c -> c < ' ' || c == '"' || c == '\\' || random.nextBoolean()
                            ? escaped(c)
                            : Character.toString(c))
                    .collect(Collectors.joining("", space + "\"", "\""));
        }
        return value + space;
    }

    private static String escaped(int codePoint) {
        return Character.toString(codePoint)
                .chars()
                .mapToObj("\\u%04X"::formatted)
                .collect(Collectors.joining());
    }
}
