package dev.idem.spring.internal.http;

import dev.idem.spring.internal.http.GuardedHandlers.Routes.Route;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.PropertyAccessorFactory;
import org.springframework.util.function.SingletonSupplier;

/**
 * Tells apart guarded handlers that would have the same default name, because they share an HTTP method and a route. Each
 * gets the other conditions of its mapping as a suffix, as in {@code POST /pay [params refund]}. Stored ids depend on it.
 */
public final class TwinHandlers {

    /**
     * What a mapping asks of a request besides its method and path.
     *
     * @param custom whether it also has a condition of the application's own, which has no text that is sure to be stable
     */
    public record Conditions(List<String> texts, boolean custom) {

        /** Takes the {@code RequestMappingInfo} of MVC or WebFlux, which share the names of their properties but no type. */
        static Conditions of(Object mapping) {
            BeanWrapper properties = PropertyAccessorFactory.forBeanPropertyAccess(mapping);
            List<String> texts = new ArrayList<>();
            for (String kind : List.of("params", "headers", "consumes", "produces")) {
                if (properties.getPropertyValue(kind + "Condition.expressions") instanceof Collection<?> all
                        && !all.isEmpty()) {
                    texts.add(all.stream()
                            .map(Object::toString)
                            .sorted()
                            .collect(Collectors.joining(", ", kind + " ", "")));
                }
            }
            // Spring 6 has no API versions.
            if (properties.isReadableProperty("versionCondition")
                    && properties.getPropertyValue("versionCondition.version") instanceof String version) {
                texts.add("version " + version);
            }
            return new Conditions(texts, properties.getPropertyValue("customCondition") != null);
        }
    }

    private record Key(HandlerRules handler, String method, String pattern) {}

    private final Supplier<Map<Key, String>> suffixes;

    /** The routes are read at the first request, when all handlers are known. */
    TwinHandlers(Supplier<Stream<Route>> routes) {
        this.suffixes = SingletonSupplier.of(() -> suffixesOf(routes.get()));
    }

    /** Returns an empty text for a handler that has no twin. */
    String suffix(HandlerRules handler, String method, String pattern) {
        Map<Key, String> all = suffixes.get();
        if (all.isEmpty()) {
            return "";
        }
        String suffix = all.get(new Key(handler, method, pattern));
        if (suffix == null && method.equals("HEAD")) {
            suffix = all.get(new Key(handler, "GET", pattern));
        }
        return suffix != null ? suffix : all.getOrDefault(new Key(handler, Route.ANY_METHOD, pattern), "");
    }

    private static Map<Key, String> suffixesOf(Stream<Route> routes) {
        Map<String, List<Route>> byPattern = routes.filter(
                        route -> route.rules().spec().name() == null)
                .collect(Collectors.groupingBy(Route::pattern));
        Map<Key, String> suffixes = new HashMap<>();
        for (List<Route> samePattern : byPattern.values()) {
            for (Route route : samePattern) {
                List<Route> twins = samePattern.stream()
                        .filter(other -> areTwins(route, other))
                        .toList();
                if (!twins.isEmpty()) {
                    // One handler may have several mappings of a route, and Spring lists those in no fixed order.
                    suffixes.merge(
                            new Key(route.rules(), route.method(), route.pattern()),
                            suffixOf(route, twins),
                            BinaryOperator.minBy(Comparator.<String>naturalOrder()));
                }
            }
        }
        return suffixes;
    }

    private static boolean areTwins(Route one, Route other) {
        if (one.rules().equals(other.rules())) {
            return false;
        }
        if (one.method().equals(other.method())) {
            return true;
        }
        // Under equal conditions, a handler that takes any method never gets a request that the other one could take.
        return (one.method().equals(Route.ANY_METHOD) || other.method().equals(Route.ANY_METHOD))
                && (one.conditions().custom() || !one.conditions().equals(other.conditions()));
    }

    /** A twin with no conditions gets "[]". The bare name is left to format 1, in which it stood for all the twins. */
    private static String suffixOf(Route route, List<Route> twins) {
        List<String> texts = new ArrayList<>(route.conditions().texts());
        if (twins.stream().anyMatch(twin -> twin.conditions().texts().equals(texts))) {
            texts.add(route.rules().spec().guarded().operation());
        }
        return " [" + String.join("; ", texts) + "]";
    }
}
