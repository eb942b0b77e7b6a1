package dev.idem.spring.internal.request;

import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.caller.ServedRequest;
import java.security.Principal;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A request for work that may outlive it. A servlet container reuses the object of a request that has ended, so all that a
 * service's key is read from has been copied.
 *
 * @param formToken gives the one field of the form that Idem reads. It is a copy only if the form is sure to be needed.
 */
public record DetachedRequest(
        ServedRequest live,
        Map<String, List<String>> copiedHeaders,
        Supplier<@Nullable String> formToken,
        RequestState state)
        implements ServedRequest {

    @Override
    public List<String> headers(String name) {
        List<String> copied = copiedHeaders.get(name);
        return copied != null ? copied : unlessEnded().headers(name);
    }

    @Override
    public @Nullable String formField(String name) {
        return formToken.get();
    }

    @Override
    public @Nullable Principal principal() {
        return unlessEnded().principal();
    }

    @Override
    public <T> @Nullable T unwrap(Class<T> type) {
        return unlessEnded().unwrap(type);
    }

    /** An object that has been reused has another state, and would name another request's caller. */
    private ServedRequest unlessEnded() {
        if (!state.equals(live.state())) {
            throw new IllegalStateException("The request has ended, so its caller can no longer be found");
        }
        return live;
    }
}
