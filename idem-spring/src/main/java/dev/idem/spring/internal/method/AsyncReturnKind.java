package dev.idem.spring.internal.method;

import java.util.Set;
import java.util.stream.Stream;
import org.springframework.core.ResolvableType;

/** How a method hands over a result that is not there yet when it returns. */
public enum AsyncReturnKind {
    NONE,
    STAGE("java.util.concurrent.CompletionStage", "java.util.concurrent.CompletableFuture"),
    MONO("reactor.core.publisher.Mono"),
    /** The types that only Spring MVC waits for. */
    SERVLET(
            "java.util.concurrent.Callable",
            "org.springframework.web.context.request.async.WebAsyncTask",
            "org.springframework.web.context.request.async.DeferredResult");

    @SuppressWarnings("ImmutableEnumChecker")
    private final Set<String> types;

    AsyncReturnKind(String... types) {
        this.types = Set.of(types);
    }

    /** Goes by exact types, since a replay could not stand in for a subclass. */
    public static AsyncReturnKind of(ResolvableType type) {
        return Stream.of(values())
                .filter(each -> each.types.contains(type.toClass().getName()))
                .findFirst()
                .orElse(NONE);
    }

    /** Returns the type of the result that the method gives in the end. */
    static ResolvableType resultOf(ResolvableType type) {
        if (of(type) == NONE) {
            return type;
        }
        Class<?> raw = type.getGeneric(0).toClass();
        return raw == Void.class || raw == Object.class
                ? ResolvableType.forClass(raw == Void.class ? void.class : raw)
                : type.getGeneric(0);
    }
}
