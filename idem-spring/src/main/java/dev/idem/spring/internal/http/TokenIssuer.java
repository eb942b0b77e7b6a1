package dev.idem.spring.internal.http;

import static dev.idem.SetupException.Kind.WEB_SETUP;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.spi.Engine;
import dev.idem.spi.content.Digester;
import dev.idem.spring.CallerResolver;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.method.GuardSpec;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.springframework.http.MediaType;

/** Hands out tokens over HTTP, and limits how many one caller can make this instance store. */
public final class TokenIssuer {

    private final Engine engine;
    private final HttpSettings settings;
    private final Callers callers;
    private final AtomicBoolean explained = new AtomicBoolean();
    private final TokenCounts counts;
    private volatile boolean anonymous;
    private volatile boolean withoutTenant;

    public TokenIssuer(Engine engine, HttpSettings settings, Callers callers) {
        this.engine = engine;
        this.settings = settings;
        this.callers = callers;
        this.counts = new TokenCounts(settings.tokensPerMinute());
        this.anonymous = settings.anonymous();
    }

    /** If a method takes tokens from unknown callers or without a tenant, tokens must be issued to such requests too. */
    void register(GuardSpec spec) {
        KeySource source = new KeySource(spec.annotation(), settings);
        if (source.takesTokens() && source.admitsUnknownCallers()) {
            anonymous = true;
        }
        if (source.takesTokens() && spec.needsNoTenant()) {
            withoutTenant = true;
        }
    }

    /** Stops the start-up if the token path is among the paths of the application's handlers. */
    public void requireFreePath(Stream<Set<String>> taken) {
        String path = settings.tokenPath();
        if (taken.anyMatch(paths -> paths.contains(path))) {
            throw new SetupException(
                    WEB_SETUP,
                    "The application has a handler of its own at " + path + ", where Idem issues tokens.",
                    "Set idem.token.path to another path, or to an empty value to turn Idem's endpoint off.");
        }
    }

    public String issue(CallerResolver.Request request, String address) {
        Caller caller = callers.of(request);
        try {
            if (engine.hasTenants()
                    && caller.tenant() == null
                    && !withoutTenant
                    && (anonymous || caller.id() != null)) {
                throw new IdemException.TenantUnknown("createToken");
            }
            if (!anonymous) {
                KeySource.requireKnown(caller, "the token endpoint", explained);
            }
            Digester who = new Digester().text(caller.id());
            counts.count(
                    who.text(caller.id() == null ? address : caller.tenant()).finish());
            return engine.issueToken(caller);
        } catch (IdemException refusal) {
            throw engine.countRefusal("createToken", refusal);
        }
    }

    public StoredResponse respond(CallerResolver.Request request, String address) {
        // Taken first, so that it is never later than the store's own expiry.
        Instant expiresAt = Instant.now().plus(engine.tokenTtl()).truncatedTo(ChronoUnit.SECONDS);
        String json = "{\"token\":\"" + issue(request, address) + "\",\"expiresAt\":\"" + expiresAt + "\"}";
        List<StoredResponse.Header> headers = List.of(
                new StoredResponse.Header("Content-Type", MediaType.APPLICATION_JSON_VALUE, true),
                new StoredResponse.Header("Cache-Control", "no-store", true));
        return new StoredResponse(200, headers, json.getBytes(UTF_8), false);
    }
}
