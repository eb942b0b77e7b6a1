package dev.idem.spring.internal.value;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class GraphPropertiesTest {

    @Property(seed = "14", tries = 200)
    void equalValuesGiveEqualKeysAndDigestsHoweverTheyWereBuilt(@ForAll long seed, @ForAll long variant) {
        assertThat(KeyText.of(Graphs.key(seed, variant))).isNotNull().isEqualTo(KeyText.of(Graphs.key(seed, 0)));
        assertThat(Values.digest(Graphs.graph(seed, variant))).isEqualTo(Values.digest(Graphs.graph(seed, 0)));
    }

    /** Few plain values, so that many objects can be told apart only by what they refer to. */
    @Property(seed = "14", tries = 300)
    void aWebOfSetsHasOneDigestInAnyOrderAndAnotherAfterAChange(@ForAll long seed, @ForAll long variant) {
        assertThat(Values.digest(Graphs.web(seed, variant, 0)))
                .isEqualTo(Values.digest(Graphs.web(seed, 0, 0)))
                .isNotEqualTo(Values.digest(Graphs.web(seed, 0, 2)));
    }

    @Property(seed = "14", tries = 30)
    void aChangeToAnyFieldChangesTheDigest(@ForAll long seed) {
        assertThat(Graphs.eachChange(seed).stream().map(Values::digest))
                .hasSizeGreaterThan(5)
                .doesNotHaveDuplicates()
                .doesNotContain(Values.digest(Graphs.graph(seed, 0)));
    }

    @Property(seed = "14", tries = 100)
    void aReplayEqualsItsResultFieldByFieldAndTypeByType(@ForAll long seed, @ForAll long variant) {
        Graphs.Node result = Graphs.graph(seed, variant);

        Object replay = Values.replay(result, Graphs.Node.class);

        assertThat(replay).usingRecursiveComparison().withStrictTypeChecking().isEqualTo(result);
        assertThat(Values.digest(replay)).isEqualTo(Values.digest(result));
    }

    @Property(seed = "14", tries = 100)
    void aStoredResultThatIsCutShortIsRefused(@ForAll long seed) {
        byte[] stored = Values.store(Graphs.graph(seed, 0), Graphs.Node.class);
        byte[] cut = Arrays.copyOf(stored, 1 + Math.floorMod(seed, stored.length - 1));

        assertThatThrownBy(() -> Values.CODEC.decode("test", cut, Graphs.Node.class))
                .isInstanceOf(IdemException.Duplicate.class);
    }

    @Property(seed = "17", tries = 100)
    void aLastingValueComesBackFieldByFieldAndTypeByType(@ForAll long seed, @ForAll long variant) throws IOException {
        Graphs.Node value = Graphs.graph(seed, variant);

        Object copy = Values.lasting(value, Graphs.Node.class);

        assertThat(copy).usingRecursiveComparison().withStrictTypeChecking().isEqualTo(value);
        assertThat(Values.digest(copy)).isEqualTo(Values.digest(value));
    }

    @Property(seed = "17", tries = 100)
    void aLastingWebOfSetsKeepsItsCycles(@ForAll long seed, @ForAll long variant) throws IOException {
        Graphs.Node web = Graphs.web(seed, variant, 0);

        assertThat(Values.digest(Values.lasting(web, Graphs.Node.class))).isEqualTo(Values.digest(web));
    }

    @Property(seed = "17", tries = 200)
    void aLastingValueThatIsCutShortOrOverwrittenIsRefused(@ForAll long seed, @ForAll int place) {
        byte[] stored = Values.CODEC.encodeLasting("It", Graphs.graph(seed, 0), Graphs.Node.class);
        int start = Math.floorMod(place, stored.length);
        byte[] overwritten = stored.clone();
        // As a length, these bytes would ask for the largest of arrays.
        Arrays.fill(overwritten, start, Math.min(start + 4, stored.length), (byte) 0xff);
        overwritten[start] = (byte) (stored[start] == -1 ? -2 : -1);

        for (byte[] damaged : Arrays.asList(Arrays.copyOf(stored, start), overwritten)) {
            assertThatThrownBy(() -> Values.CODEC.decodeLasting(damaged, Graphs.Node.class))
                    .isInstanceOf(IOException.class);
        }
    }

    @Test
    void anotherJvmInAnotherZoneAndLanguageMakesTheSameKeysAndDigests() throws Exception {
        Process other = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Duser.timezone=Asia/Kathmandu",
                        "-Duser.language=tr",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Graphs.class.getName(),
                        "200")
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();

        assertThat(new String(other.getInputStream().readAllBytes(), UTF_8)).isEqualTo(Graphs.describe(200, 0));
    }
}
