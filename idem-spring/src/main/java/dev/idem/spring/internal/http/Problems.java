package dev.idem.spring.internal.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.spring.internal.buffer.Budget;
import dev.idem.spring.internal.type.Types;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.ResourceBundle;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.MediaType;
import org.springframework.web.ErrorResponse;
import org.springframework.web.bind.annotation.ResponseStatus;

/** Writes refusals as RFC 9457 problems. They hold none of the client's text, and nothing of the application's code. */
public final class Problems {

    private static final Logger LOG = System.getLogger(Problems.class.getName());
    private static final String BUNDLE = "dev.idem.spring.internal.http.problems";
    private static final ResourceBundle ENGLISH = ResourceBundle.getBundle(BUNDLE, Locale.ENGLISH);
    private static final ResourceBundle CHINESE = ResourceBundle.getBundle(BUNDLE, Locale.CHINESE);
    private static final Pattern NEEDS_ESCAPE = Pattern.compile("[\"\\\\\\p{Cntrl}]");
    private static final LogRateLimiter OUTAGES = new LogRateLimiter(Duration.ofSeconds(5));

    private Problems() {}

    /** Loads the texts now, so that no event loop blocks on reading them. */
    static void load() {
        requireNonNull(ENGLISH);
    }

    /**
     * Returns the problem of a refusal.
     *
     * @param acceptLanguage chooses between Idem's English and Chinese
     * @param locale is what the application makes of the request, and chooses among its own messages
     */
    public static StoredResponse of(
            IdemException refusal, @Nullable String acceptLanguage, Locale locale, HttpSettings settings) {
        logOutage(refusal);
        boolean chinese = prefersChinese(acceptLanguage);
        ResourceBundle text = chinese ? CHINESE : ENGLISH;
        String code = refusal.code();
        Optional<String> custom = refusal.customMessage(locale);
        String detail = escape(custom.orElseGet(() -> detail(refusal, text, settings)));
        URI page = settings.documentation();
        String type = page == null
                ? "urn:idem:problem:" + code
                : page.resolve("#" + code).toASCIIString();
        String json = "{\"type\":\"" + type + "\",\"title\":\"" + text.getString(code) + "\",\"status\":"
                + refusal.status() + ",\"detail\":\"" + detail + "\",\"code\":\"" + code + "\"}";
        List<StoredResponse.Header> headers = new ArrayList<>();
        headers.add(new StoredResponse.Header("Content-Type", MediaType.APPLICATION_PROBLEM_JSON_VALUE, true));
        // Idem cannot know the language of the application's own message.
        if (custom.isEmpty()) {
            headers.add(new StoredResponse.Header("Content-Language", chinese ? "zh" : "en", true));
        }
        refusal.retryAfter()
                .ifPresent(wait -> headers.add(new StoredResponse.Header("Retry-After", seconds(wait), true)));
        return new StoredResponse(refusal.status(), headers, json.getBytes(UTF_8), false);
    }

    /** Rounds up, so that a client that obeys is not refused again. */
    public static String seconds(Duration wait) {
        return Long.toString(wait.plusNanos(999_999_999).toSeconds());
    }

    /** Returns the status that an exception declares for itself, or 500. */
    public static int statusOf(Throwable thrown) {
        if (thrown instanceof ErrorResponse response) {
            return response.getStatusCode().value();
        }
        // Spring Security answers these in its filter, after the handler is left.
        if (Types.isAnyOf(thrown.getClass(), Set.of("org.springframework.security.access.AccessDeniedException"))) {
            return 403;
        }
        if (Types.isAnyOf(thrown.getClass(), Set.of("org.springframework.security.core.AuthenticationException"))) {
            return 401;
        }
        ResponseStatus declared = AnnotatedElementUtils.findMergedAnnotation(thrown.getClass(), ResponseStatus.class);
        return declared == null ? 500 : declared.code().value();
    }

    /** Says where a missing key belongs only if that is a header. Any other source is an expression or an operation. */
    private static String detail(IdemException refusal, ResourceBundle text, HttpSettings settings) {
        List<String> keyHeaders = List.of(settings.tokenHeader(), settings.keyHeader());
        if (refusal instanceof IdemException.KeyMissing missing
                && keyHeaders.containsAll(List.of(missing.source().split(", ", -1)))) {
            return text.getString("key-missing.headers").replace("{0}", missing.source());
        }
        return text.getString(refusal.code() + (refusal.getCause() instanceof Budget.NoRoom ? ".no-room" : ".detail"));
    }

    /** The problem tells the client nothing of the cause, so the log must, though not once for every request. */
    public static void logOutage(IdemException refusal) {
        if (refusal.status() >= 500 && OUTAGES.tryAcquire()) {
            LOG.log(Level.WARNING, "Requests are being rejected with 503", refusal);
        }
    }

    private static boolean prefersChinese(@Nullable String acceptLanguage) {
        try {
            return acceptLanguage != null
                    && "zh"
                            .equals(Locale.lookupTag(
                                    Locale.LanguageRange.parse(acceptLanguage.replace('_', '-')), List.of("en", "zh")));
        } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
            return false;
        }
    }

    private static String escape(String text) {
        return NEEDS_ESCAPE
                .matcher(text)
                .replaceAll(found ->
                        "\\\\u" + HexFormat.of().toHexDigits(found.group().charAt(0)));
    }
}
