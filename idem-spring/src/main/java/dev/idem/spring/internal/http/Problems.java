package dev.idem.spring.internal.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.internal.support.LogRateLimiter;
import dev.idem.spring.internal.value.Types;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.ResourceBundle;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.MediaType;
import org.springframework.web.ErrorResponse;
import org.springframework.web.bind.annotation.ResponseStatus;

/** Writes refusals as RFC 9457 problems. They hold none of the client's text. */
public final class Problems {

    private static final Logger LOG = System.getLogger(Problems.class.getName());
    private static final String BUNDLE = "dev.idem.spring.internal.http.problems";
    private static final ResourceBundle ENGLISH = ResourceBundle.getBundle(BUNDLE, Locale.ENGLISH);
    private static final ResourceBundle CHINESE = ResourceBundle.getBundle(BUNDLE, Locale.CHINESE);
    private static final LogRateLimiter OUTAGES = new LogRateLimiter(Duration.ofSeconds(5));

    private Problems() {}

    /** Loads the texts now, so that no event loop blocks on reading them. */
    static void load() {
        requireNonNull(ENGLISH);
    }

    public static StoredResponse of(IdemException refusal, @Nullable String acceptLanguage, HttpSettings settings) {
        logOutage(refusal);
        boolean chinese = prefersChinese(acceptLanguage);
        ResourceBundle text = chinese ? CHINESE : ENGLISH;
        String code = refusal.code();
        String detail = text.getString(code + ".detail")
                .replace("{0}", refusal instanceof IdemException.KeyMissing missing ? escape(missing.source()) : "");
        URI page = settings.documentation();
        String type = page == null
                ? "urn:idem:problem:" + code
                : page.resolve("#" + code).toASCIIString();
        String json = "{\"type\":\"" + type + "\",\"title\":\"" + text.getString(code) + "\",\"status\":"
                + refusal.status() + ",\"detail\":\"" + detail + "\",\"code\":\"" + code + "\"}";
        List<StoredResponse.Header> headers = new ArrayList<>();
        headers.add(new StoredResponse.Header("Content-Type", MediaType.APPLICATION_PROBLEM_JSON_VALUE, true));
        headers.add(new StoredResponse.Header("Content-Language", chinese ? "zh" : "en", true));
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

    /** The problem tells the client nothing of the cause, so the log must, though not once for every request. */
    private static void logOutage(IdemException refusal) {
        if (refusal.status() >= 500 && OUTAGES.tryAcquire()) {
            LOG.log(Level.WARNING, "Requests are being refused with 503", refusal);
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
        return text.replace("\\", "\\\\").replace("\"", "\\\"").replaceAll("\\p{Cntrl}", " ");
    }
}
