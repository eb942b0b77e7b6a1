package dev.idem.spring.internal.method;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.SetupException;
import java.time.Duration;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Positive;
import org.junit.jupiter.api.Test;

class DurationsTest {

    @Property(seed = "6", tries = 50)
    void aNumberIsReadWithAUnitAndRefusedWithout(@ForAll @Positive int number) {
        Duration seconds = Duration.ofSeconds(number);

        assertThat(Durations.parse("ttl", number + "s")).isEqualTo(seconds);
        assertThat(Durations.parse("ttl", seconds.toString())).isEqualTo(seconds);
        assertThatThrownBy(() -> Durations.parse("ttl", "" + number)).isInstanceOf(SetupException.class);
    }

    @Test
    void zeroAndForeverNeedNoUnit() {
        assertThat(Durations.parse("ttl", "0")).isZero();
        assertThat(Durations.parse("ttl", " Forever ")).isEqualTo(Idem.FOREVER);
    }

    @Test
    void unreadableTextIsQuotedWithItsSetting() {
        for (String text : List.of("", "soon", "5 weeks", "999999999999999999d")) {
            assertThatThrownBy(() -> Durations.parse("idem.ttl", text))
                    .isInstanceOf(SetupException.class)
                    .hasMessageContaining("idem.ttl is '" + text + "'");
        }
    }

    @Test
    void aMaxRunTimeMayBeLeftBlankButMayNotBeZero() {
        assertThat(Durations.maxRunTime("")).isEqualTo(Idem.FOREVER);
        assertThatThrownBy(() -> Durations.maxRunTime("0")).isInstanceOf(SetupException.class);
    }
}
