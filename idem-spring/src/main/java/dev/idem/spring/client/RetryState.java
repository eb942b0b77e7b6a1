package dev.idem.spring.client;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.idem.internal.support.Backoff;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.content.Digester;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.outgoing.OutgoingCall;
import java.net.URI;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;

/** The tries of one outgoing request: their key, and whether and when another follows. */
final class RetryState {
    /** How much of a 409's body is searched for its code. */
    static final int PEEK = 8192;

    private static final Pattern CODE =
            Pattern.compile("\"code\"\\s*:\\s*\"(in-progress|locked|duplicate|outcome-unknown|key-reused)\"");

    private final RetrySettings settings;
    private final OutgoingCall call;
    private final DownstreamKeys.@Nullable Request derived;
    private final String header;

    /** An error leaves the key open, since it may come from a proxy and says nothing about an earlier try. */
    private volatile boolean succeeded;

    /** The key is that in the headers. If they have none, it comes from {@code ofAttempt}, or is random if that is null. */
    RetryState(
            RetrySettings settings,
            @Nullable DownstreamKeys ofAttempt,
            HttpMethod method,
            URI address,
            HttpHeaders headers) {
        this.settings = settings;
        String given = headers.getFirst(settings.header());
        DownstreamKeys keys = given != null ? null : ofAttempt;
        // The target leaves out the host, which a load balancer may change, and the query, which may be signed anew.
        String target = method.name() + " " + address.getRawPath();
        this.call = new OutgoingCall(
                settings.maxTries(),
                new Backoff(settings.firstPause(), settings.maxPause()),
                keys,
                target,
                address.getRawQuery());
        this.derived = call.derived();
        String key = call.key();
        this.header = given != null ? given : settings.quoted() ? '"' + key + '"' : key;
    }

    /** Returns the request as the running attempt knows it, or null if its key is random or the application's own. */
    DownstreamKeys.@Nullable Request derived() {
        return derived;
    }

    /** True if the latest response has a status below 400. */
    boolean succeeded() {
        return succeeded;
    }

    static boolean needKey(HttpMethod method) {
        return method.equals(HttpMethod.POST) || method.equals(HttpMethod.PATCH);
    }

    /** Refuses a body that differs from the one with which the derived key was sent before. */
    void noteBody(byte[] body) {
        if (derived != null) {
            derived.noteBody(new Digester().bytes(body).finish(), null);
        }
    }

    /** Returns the value of the key's header. */
    String key() {
        return header;
    }

    void addKeyTo(HttpHeaders headers) {
        headers.set(settings.header(), header);
    }

    /** Returns the pause before the next try, or null if there is to be none. */
    @Nullable
    Duration afterFailure() {
        return call.pause(Duration.ZERO);
    }

    /** The same after a response. Of the body, only the beginning of a 409's is needed. */
    @Nullable
    Duration afterResponse(int status, HttpHeaders headers, byte[] body) {
        String retryAfter = headers.getFirst(HttpHeaders.RETRY_AFTER);
        String code = CODE.matcher(new String(body, ISO_8859_1))
                .results()
                .map(match -> match.group(1))
                .findFirst()
                .orElse("");
        // An application's own envelope has no code of Idem's, but keeps the header.
        boolean busy = status == 409
                && (code.isEmpty() ? retryAfter != null : code.equals("in-progress") || code.equals("locked"));
        succeeded = status < 400;
        boolean stored = "true".equals(headers.getFirst(HttpSettings.REPLAYED));
        return (busy || status == 503) && !stored ? call.pause(asked(retryAfter)) : null;
    }

    void end() {
        call.end(succeeded);
    }

    /** Goes on after {@link #end}, because the HTTP client itself sends the request again. The tries are not counted anew. */
    void resume() {
        succeeded = false;
        if (derived != null) {
            derived.resume();
        }
    }

    /** Reads a Retry-After of seconds or a date. Any other value asks for no pause. */
    private static Duration asked(@Nullable String retryAfter) {
        String value = retryAfter == null ? "0" : retryAfter.strip();
        try {
            return value.matches("\\d+")
                    ? Duration.ofSeconds(value.length() > 9 ? Integer.MAX_VALUE : Long.parseLong(value))
                    : Duration.between(
                            Instant.now(),
                            ZonedDateTime.parse(value, java.time.format.DateTimeFormatter.RFC_1123_DATE_TIME));
        } catch (DateTimeException e) {
            return Duration.ZERO;
        }
    }
}
