package dev.idem.spring.internal.http;

import dev.idem.engine.Engine;
import dev.idem.spring.internal.aop.GuardSpec;
import dev.idem.spring.internal.aop.GuardedMethod;
import dev.idem.spring.internal.aop.ReturnTypes;
import dev.idem.spring.internal.caller.Callers;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.core.BridgeMethodResolver;
import org.springframework.core.MethodClassKey;
import org.springframework.core.ResolvableType;
import org.springframework.http.HttpEntity;
import org.springframework.web.method.HandlerMethod;

/** The guarded handlers of one application, whichever server calls them. */
public final class GuardedHandlers {
    private final Engine engine;
    private final HttpSettings settings;
    private final Callers callers;
    private final TokenDesk tokens;
    private final Map<MethodClassKey, HandlerRules> handlers = new ConcurrentHashMap<>();

    public GuardedHandlers(Engine engine, HttpSettings settings, Callers callers, TokenDesk tokens) {
        this.engine = engine;
        this.settings = settings;
        this.callers = callers;
        this.tokens = tokens;
        Problems.load();
    }

    public static MethodClassKey keyOf(HandlerMethod handler) {
        return new MethodClassKey(BridgeMethodResolver.findBridgedMethod(handler.getMethod()), handler.getBeanType());
    }

    /** Refuses a handler whose response is a stream, which has no end at which to store it. */
    public void add(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        ResolvableType result = spec.result();
        boolean entity = HttpEntity.class.isAssignableFrom(result.toClass());
        ReturnTypes.requireFinished(
                guarded, entity ? result.as(HttpEntity.class).getGeneric(0) : result);
        HandlerRules rules = new HandlerRules(engine, spec, settings, callers);
        tokens.serve(rules);
        handlers.put(new MethodClassKey(guarded.method(), guarded.type()), rules);
    }

    public @Nullable HandlerRules rulesFor(HandlerMethod handler) {
        return handlers.get(keyOf(handler));
    }

    public HttpSettings settings() {
        return settings;
    }
}
