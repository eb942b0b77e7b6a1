package dev.idem.internal.steps;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Caller;
import dev.idem.spi.RunningSteps.Kind;
import dev.idem.spi.content.Digester;
import dev.idem.store.Digest;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

class ProgressTest {

    private static final Progress SAMPLE = Progress.first(
                    7, new Progress.Resume(new Caller("a", null), List.of(new byte[] {'N'}), 0, 9))
            .plus(new Progress.Ended("o", null, new byte[] {'N'}))
            .withOpen(new Progress.Open("c", Kind.KEYED, 3, null));

    @Test
    void theStoredBytesStayAsTheyAre() {
        assertThat(HexFormat.of().formatHex(SAMPLE.encode()))
                .isEqualTo(String.join(
                        "",
                        "50",
                        "0000000000000007",
                        "0000000000000001",
                        "00000000",
                        "00000000",
                        "0000000000000001",
                        "000000014e",
                        "000000020061",
                        "ffffffff",
                        "0000000000000000",
                        "0000000000000009",
                        "0000000000000001",
                        "00000002006f",
                        "ffffffff",
                        "000000014e",
                        "000000020063",
                        "0000000a004b0045005900450044",
                        "0000000000000003",
                        "ffffffff"));
        assertThat(Journals.keyOfStep(Digest.NONE, SAMPLE, "c"))
                .isEqualTo(Digester.derivedKey(Digest.NONE, "step 7 c"));
    }

    @Property(seed = "17", tries = 200)
    void whatIsWrittenIsReadBack(
            @ForAll long nonce,
            @ForAll @Size(max = 5) List<String> names,
            @ForAll byte[] value,
            @ForAll Kind kind,
            @ForAll String doubt) {
        Progress progress = Progress.first(nonce, null).inDoubt(doubt);
        for (String name : names) {
            progress = progress.plus(new Progress.Ended(name, name.length() % 2 == 0 ? null : name, value));
        }
        progress = progress.withOpen(new Progress.Open("\ud800", kind, nonce, value));

        assertThat(Progress.decode(progress.encode()))
                .usingRecursiveComparison()
                .isEqualTo(progress);
    }

    @Test
    void bytesThatAreCutShortAreNeverTakenForLessProgress() {
        byte[] whole = SAMPLE.encode();
        for (int length = 0; length < whole.length; length++) {
            byte[] cut = Arrays.copyOf(whole, length);
            assertThatThrownBy(() -> Progress.decode(cut)).isInstanceOf(RuntimeException.class);
        }
    }
}
