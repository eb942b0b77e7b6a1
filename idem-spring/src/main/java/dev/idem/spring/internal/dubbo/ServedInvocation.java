package dev.idem.spring.internal.dubbo;

import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.caller.ServedRequest;
import java.security.Principal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.dubbo.rpc.Invocation;
import org.jspecify.annotations.Nullable;

/**
 * One call that a Dubbo provider is serving. Its attachments are its headers.
 *
 * @param outer the request from within which the call was made on this very thread, or null. It may name the caller, but gives no key.
 */
record ServedInvocation(
        Invocation invocation, RequestState state, @Nullable ServedRequest outer) implements ServedRequest {

    /** Returns the values of the attachments with a name. Triple may change the case of its letters. */
    static List<String> valuesIn(Map<String, Object> attachments, String name) {
        List<String> values = new ArrayList<>(1);
        attachments.forEach((key, value) -> {
            if (value != null && name.equalsIgnoreCase(key)) {
                values.add(value.toString());
            }
        });
        return values;
    }

    @Override
    public List<String> headers(String name) {
        return valuesIn(invocation.getObjectAttachments(), name);
    }

    @Override
    public @Nullable String header(String name) {
        return outer != null && headers(name).isEmpty() ? outer.header(name) : ServedRequest.super.header(name);
    }

    @Override
    public @Nullable Principal principal() {
        return outer != null ? outer.principal() : Callers.principalOfThisThread();
    }

    @Override
    public <T> @Nullable T unwrap(Class<T> type) {
        return type.isInstance(invocation) ? type.cast(invocation) : outer == null ? null : outer.unwrap(type);
    }
}
