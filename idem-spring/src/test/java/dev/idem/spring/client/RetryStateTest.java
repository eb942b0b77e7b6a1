package dev.idem.spring.client;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.NumericChars;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;

class RetryStateTest {
    private static final RetrySettings SETTINGS =
            RetrySettings.DEFAULTS.trying(80, Duration.ofMillis(1), Duration.ofSeconds(5));

    @Property(seed = "1", tries = 200)
    void whateverRetryAfterHoldsEveryPauseIsCappedAndTheTriesEnd(
            @ForAll String text, @ForAll @NumericChars String digits) {
        for (String retryAfter : List.of(text, digits)) {
            RetryState tries = tries();

            assertThat(Stream.generate(() -> after(tries, retryAfter))
                            .limit(100)
                            .takeWhile(Objects::nonNull))
                    .hasSizeLessThan(80)
                    .allMatch(pause -> !pause.isNegative() && pause.compareTo(SETTINGS.maxPause()) <= 0);
        }
    }

    @Property(seed = "1", tries = 20)
    void aDateIsWaitedFor(@ForAll @IntRange(min = 3, max = 4) int seconds) {
        String date = java.time.format.DateTimeFormatter.RFC_1123_DATE_TIME.format(
                ZonedDateTime.now(ZoneOffset.UTC).plusSeconds(seconds));

        assertThat(after(tries(), date)).isGreaterThan(Duration.ofSeconds(seconds - 2L));
    }

    private static RetryState tries() {
        return new RetryState(SETTINGS, null, HttpMethod.POST, URI.create("/"), new HttpHeaders());
    }

    private static Duration after(RetryState tries, String retryAfter) {
        HttpHeaders headers = new HttpHeaders();
        headers.set(HttpHeaders.RETRY_AFTER, retryAfter);
        return tries.afterResponse(503, headers, new byte[0]);
    }
}
