package dev.idem.spring.internal.http;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spi.content.Digester;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.caller.ServedRequest;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/** Finds a method's token or key in a request, and says who may send one. Handlers and services share it. */
record KeySource(Idempotent annotation, HttpSettings settings) {

    private static final Logger LOG = System.getLogger(HandlerRules.class.getName());

    /** Refuses a request with no caller, and tells the developer how to name one, once. */
    static void requireKnown(Caller caller, String what, AtomicBoolean explained) {
        if (caller.id() != null) {
            return;
        }
        LOG.log(
                explained.getAndSet(true) ? Level.DEBUG : Level.WARNING,
                () -> "A request to " + what + " has no known caller. Authenticate it so that it has a Principal, or"
                        + " set idem.caller-header to the header that your gateway sets, or declare a CallerResolver"
                        + " bean. To admit unknown callers, use anonymous = true.");
        throw new IdemException.CallerUnknown();
    }

    /**
     * A token has one record, which belongs to the first guarded method of its request. Each later one gets a record of its own
     * under this key. It is a digest, because keys are logged and tokens are secret.
     */
    static String keyFromSpent(String token) {
        return "token " + new Digester().text(token).finish();
    }

    boolean takesTokens() {
        return takes(Idempotent.From.TOKEN);
    }

    boolean takesKeys() {
        return takes(Idempotent.From.HEADER);
    }

    boolean admitsUnknownCallers() {
        return settings.anonymous() || annotation.anonymous();
    }

    @Nullable
    String token(ServedRequest request) {
        if (annotation.from() == Idempotent.From.HEADER) {
            return null;
        }
        String inHeader = headerToken(request);
        String token = inHeader != null ? inHeader : request.formField(settings.tokenField());
        return token == null || token.isBlank() ? null : token.strip();
    }

    @Nullable
    String headerToken(ServedRequest request) {
        List<String> sent = request.headers(settings.tokenHeader());
        return sent.stream().anyMatch(StringUtils::hasText)
                // Two different tokens, joined, are one that was never issued.
                ? sent.stream().filter(StringUtils::hasText).distinct().collect(Collectors.joining(","))
                : null;
    }

    @Nullable
    String clientKey(ServedRequest request) {
        return annotation.from() == Idempotent.From.TOKEN
                ? null
                : KeyHeader.parse(request.headers(settings.keyHeader()));
    }

    /** Returns the refusal of a request that has neither. */
    IdemException missing() {
        return new IdemException.KeyMissing(
                switch (annotation.from()) {
                    case TOKEN -> settings.tokenHeader();
                    case HEADER -> settings.keyHeader();
                    case AUTO, ARGUMENTS -> settings.tokenHeader() + ", " + settings.keyHeader();
                });
    }

    private boolean takes(Idempotent.From source) {
        return annotation.key().isBlank() && (annotation.from() == Idempotent.From.AUTO || annotation.from() == source);
    }
}
