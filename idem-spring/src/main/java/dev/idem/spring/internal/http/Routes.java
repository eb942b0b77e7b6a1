package dev.idem.spring.internal.http;

import java.util.Collection;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The HTTP methods and patterns that lead to guarded handlers. */
public interface Routes {

    Stream<Route> all();

    record Route(HandlerRules rules, String method, String pattern) {

        /** Gives none for a handler that is not guarded, and a star for one that takes any HTTP method. */
        public static Stream<Route> of(
                @Nullable HandlerRules rules, Set<? extends Enum<?>> methods, Collection<?> patterns) {
            return rules == null
                    ? Stream.empty()
                    : (methods.isEmpty() ? Stream.of("*") : methods.stream().map(Enum::name))
                            .flatMap(method ->
                                    patterns.stream().map(pattern -> new Route(rules, method, pattern.toString())));
        }
    }
}
