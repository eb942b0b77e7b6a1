package dev.idem.internal.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class BackoffTest {
    private final Backoff backoff = new Backoff(Duration.ofMillis(10), Duration.ofSeconds(1));

    @Property(seed = "1", tries = 300)
    void aPauseIsBetweenHalfAndAllOfALengthThatDoublesUpToTheLongest(@ForAll @IntRange(max = 2_000) int earlier) {
        Duration nominal = Duration.ofMillis(earlier < 7 ? 10L << earlier : 1_000);

        assertThat(backoff.pause(earlier)).isBetween(nominal.dividedBy(2), nominal);
    }
}
