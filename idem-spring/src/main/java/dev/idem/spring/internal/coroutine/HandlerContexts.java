package dev.idem.spring.internal.coroutine;

import dev.idem.spi.CallContext;
import dev.idem.spring.internal.caller.Callers;
import java.util.Map;
import java.util.function.Supplier;
import kotlin.coroutines.CoroutineContext;
import kotlinx.coroutines.Dispatchers;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.util.ClassUtils;
import reactor.core.publisher.Hooks;

/**
 * Makes the context in which Spring starts the coroutine of a suspend handler. It serves unguarded handlers too, and must:
 * any of them may call a guarded service after a suspension, and without its caller one user would get another's result.
 */
public final class HandlerContexts {

    /** The attribute in which WebFlux looks for the context, for annotated handlers and for {@code coRouter}. */
    private static final String ATTRIBUTE = "org.springframework.web.server.CoWebFilter.context";

    /** Spring 7 has this element, and adds it unless it is given a context. */
    private static final @Nullable Class<?> PROPAGATION = find("org.springframework.core.PropagationContextElement");

    private HandlerContexts() {}

    /**
     * Adds to the context of a WebFlux request's coroutines.
     *
     * @param showRequest shows the request to the thread that calls it, and returns what hides it again
     */
    public static void addTo(Map<String, Object> attributes, Supplier<Runnable> showRequest) {
        CoroutineContext context = attributes.get(ATTRIBUTE) instanceof CoroutineContext given ? given : springsOwn();
        attributes.put(
                ATTRIBUTE,
                context.plus(new ThreadState(new CallContext(null, null, null), null, unused -> showRequest.get())));
    }

    /** Returns the context for the Spring MVC request that this thread serves. */
    static CoroutineContext of(Callers.@Nullable Binding request) {
        return springsOwn()
                .plus(new ThreadState(new CallContext(CallContext.current().caller(), null, null), request));
    }

    /** Returns the context that Spring would give a coroutine or a Flow. */
    static CoroutineContext springsOwn() {
        CoroutineContext unconfined = Dispatchers.getUnconfined();
        return PROPAGATION != null && Hooks.isAutomaticContextPropagationEnabled()
                ? unconfined.plus((CoroutineContext) BeanUtils.instantiateClass(PROPAGATION))
                : unconfined;
    }

    private static @Nullable Class<?> find(String name) {
        ClassLoader loader = HandlerContexts.class.getClassLoader();
        return ClassUtils.isPresent(name, loader) ? ClassUtils.resolveClassName(name, loader) : null;
    }
}
