package dev.idem.spring.internal.graphql;

import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.Callers.Binding;
import dev.idem.spring.internal.caller.ServedRequest;
import dev.idem.spring.internal.http.ServiceKeys;
import io.micrometer.context.ContextRegistry;
import io.micrometer.context.ThreadLocalAccessor;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.graphql.server.WebGraphQlInterceptor;
import org.springframework.graphql.server.WebGraphQlRequest;
import org.springframework.graphql.server.WebGraphQlResponse;
import reactor.core.publisher.Mono;

/**
 * Carries a servlet request to each data fetcher of its GraphQL operation. A fetcher runs on another thread if
 * virtual threads are on, or if one before it has returned a future. Spring for GraphQL restores there whatever has a {@link
 * ThreadLocalAccessor}. WebFlux needs none of this, since its request already has one.
 */
public final class ServletOperations implements WebGraphQlInterceptor, Ordered {

    /** A guarded Mono or suspend function looks for the binding under this key of its subscriber's context. */
    private static final Object KEY = Binding.class;

    /** One binding that the accessor has entered, and the one before it. */
    private record Entered(
            @Nullable Binding binding,
            Runnable leave,
            @Nullable Entered outer) {}

    private static final ThreadLocal<@Nullable Entered> ENTERED = new ThreadLocal<>();

    private final Callers callers;
    private final ServiceKeys keys;

    public ServletOperations(Callers callers, ServiceKeys keys) {
        this.callers = callers;
        this.keys = keys;
        ContextRegistry.getInstance().registerThreadLocalAccessor(new Propagation());
    }

    /** Another interceptor may leave the request's thread. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public Mono<WebGraphQlResponse> intercept(WebGraphQlRequest operation, Chain chain) {
        ServedRequest request = callers.servedRequest();
        if (request == null) {
            return chain.next(operation);
        }
        // Each guarded call finds the caller, since a later interceptor or the fetcher may sign a user in.
        Binding binding = new Binding(keys.detach(request, false), null);
        return chain.next(operation).contextWrite(context -> context.put(KEY, binding));
    }

    private static final class Propagation implements ThreadLocalAccessor<Binding> {

        @Override
        public Object key() {
            return KEY;
        }

        @Override
        public @Nullable Binding getValue() {
            Entered entered = ENTERED.get();
            return entered == null ? null : entered.binding;
        }

        @Override
        public void setValue(Binding binding) {
            ENTERED.set(new Entered(binding, binding.enter(), ENTERED.get()));
        }

        @Override
        public void setValue() {
            Entered outer = ENTERED.get();
            if (outer != null) {
                ENTERED.set(new Entered(null, new Binding(null, null).enter(), outer));
            }
        }

        @Override
        public void restore(Binding previous) {
            restore();
        }

        @Override
        public void restore() {
            Entered entered = ENTERED.get();
            if (entered != null) {
                entered.leave.run();
                ENTERED.set(entered.outer);
            }
        }
    }
}
