package dev.idem.spring.internal.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.IdemException;
import dev.idem.spi.content.Digester;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class TokenCountsTest {
    private final TokenCounts counts = new TokenCounts(2);

    @Test
    void callersPastTheCapShareCountsAndEarlierOnesKeepTheirOwn() {
        assertThat(admitted(0, 50_000)).isEqualTo(50_000);

        assertThat(admitted(50_000, 55_000)).isBetween(1_024L, 2 * 1_024L);

        assertThat(admitted(0, 100)).isEqualTo(100);
        assertThat(admitted(0, 100)).isZero();
    }

    /** Asks for one token for each caller in the range, and returns how many got it. */
    private long admitted(int from, int to) {
        return IntStream.range(from, to).filter(this::admits).count();
    }

    private boolean admits(int caller) {
        try {
            counts.count(new Digester().text("caller " + caller).finish());
            return true;
        } catch (IdemException.TooManyTokens e) {
            return false;
        }
    }
}
