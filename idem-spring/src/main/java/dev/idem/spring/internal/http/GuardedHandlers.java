package dev.idem.spring.internal.http;

import static dev.idem.SetupException.Kind.WEB_SETUP;

import dev.idem.SetupException;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.ReturnTypes;
import java.util.Collection;
import java.util.List;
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
    private final Map<MethodClassKey, HandlerRules> functions = new ConcurrentHashMap<>();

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
    public HandlerRules add(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        ResolvableType result = spec.result();
        boolean entity = HttpEntity.class.isAssignableFrom(result.toClass());
        ReturnTypes.requireFinished(
                guarded, entity ? result.as(HttpEntity.class).getGeneric(0) : result);
        IgnoredParameters.check(guarded, spec.annotation().ignore());
        HandlerRules rules = new HandlerRules(spec, settings, callers, twins);
        tokens.register(spec);
        (guarded.isHandlerFunction() ? functions : handlers)
                .put(new MethodClassKey(guarded.method(), guarded.type()), rules);
        return rules;
    }

    public @Nullable HandlerRules rulesFor(HandlerMethod handler) {
        return handlers.get(keyOf(handler));
    }

    /** Returns the error for a handler function that is called where it has no response of its own to store. */
    public static SetupException notRouted(GuardedMethod function) {
        return function.refuse(
                WEB_SETUP,
                "it is a handler function, but it was not called by a route, or the"
                        + " request has already reached another guarded handler.",
                "Call it only from a RouterFunction. Move work that other code needs to a guarded service.");
    }

    public boolean hasFunctions() {
        return !functions.isEmpty();
    }

    /** Returns a route for each handler function. Its real ones are not known, so its signature stands for the pattern. */
    public Stream<Routes.Route> routesOfFunctions() {
        return functions.values().stream()
                .map(rules -> new Routes.Route(
                        rules,
                        Routes.Route.ANY_METHOD,
                        rules.spec().guarded().signature(),
                        new TwinHandlers.Conditions(List.of(), false)));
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
