package dev.idem.spring.internal.http;

import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.ReturnTypes;
import java.util.Collection;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.core.BridgeMethodResolver;
import org.springframework.core.MethodClassKey;
import org.springframework.core.ResolvableType;
import org.springframework.http.HttpEntity;
import org.springframework.web.method.HandlerMethod;

/** The guarded handlers of one application, whichever server calls them. */
public final class GuardedHandlers {

    private final HttpSettings settings;
    private final Callers callers;
    private final TokenIssuer tokens;
    private final TwinHandlers twins;
    private final Map<MethodClassKey, HandlerRules> handlers = new ConcurrentHashMap<>();

    public GuardedHandlers(HttpSettings settings, Callers callers, TokenIssuer tokens, ObjectProvider<Routes> routes) {
        this.settings = settings;
        this.callers = callers;
        this.tokens = tokens;
        this.twins = new TwinHandlers(() -> routes.getObject().all());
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
        IgnoredParameters.check(guarded, spec.annotation().ignore());
        HandlerRules rules = new HandlerRules(spec, settings, callers, twins);
        tokens.register(rules);
        handlers.put(new MethodClassKey(guarded.method(), guarded.type()), rules);
    }

    public @Nullable HandlerRules rulesFor(HandlerMethod handler) {
        return handlers.get(keyOf(handler));
    }

    public HttpSettings settings() {
        return settings;
    }

    /** The HTTP methods and patterns that lead to guarded handlers. */
    public interface Routes {

        Stream<Route> all();

        record Route(HandlerRules rules, String method, String pattern, TwinHandlers.Conditions conditions) {

            static final String ANY_METHOD = "*";

            /** Returns no routes for a handler that is not guarded. The mapping is its {@code RequestMappingInfo}. */
            public static Stream<Route> of(
                    @Nullable HandlerRules rules,
                    Object mapping,
                    Set<? extends Enum<?>> methods,
                    Collection<?> patterns) {
                if (rules == null) {
                    return Stream.empty();
                }
                TwinHandlers.Conditions conditions = TwinHandlers.Conditions.of(mapping);
                return (methods.isEmpty()
                                ? Stream.of(ANY_METHOD)
                                : methods.stream().map(Enum::name))
                        .flatMap(method -> patterns.stream()
                                .map(pattern -> new Route(rules, method, pattern.toString(), conditions)));
            }
        }
    }
}
