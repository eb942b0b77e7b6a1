package dev.idem.it.request;

import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.caller.ServedRequest;
import java.security.Principal;
import java.util.List;
import java.util.concurrent.Callable;

/** Alice's request with an Idempotency-Key, bound as a transport binds it, for an application that has no web server. */
public record KeyedRequest(String key, RequestState state) implements ServedRequest {

    public static <T> T serve(String key, Callable<T> work) throws Exception {
        return Callers.withinRequest(new KeyedRequest(key, new RequestState()), work::call);
    }

    @Override
    public List<String> headers(String name) {
        return name.equalsIgnoreCase("Idempotency-Key") ? List.of(key) : List.of();
    }

    @Override
    public Principal principal() {
        return () -> "alice";
    }

    @Override
    public <T> T unwrap(Class<T> type) {
        return null;
    }
}
