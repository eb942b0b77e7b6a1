package dev.idem.spring.internal.dubbo;

import dev.idem.spring.CallerResolver;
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
 * @param staleUser the user that an earlier call has left in this thread's security context, or null
 */
record ServedInvocation(
        Invocation invocation,
        RequestState state,
        CallerResolver.@Nullable Request outer,
        @Nullable Principal staleUser)
        implements ServedRequest {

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
        List<String> values = valuesIn(invocation.getObjectAttachments(), name);
        values.removeIf(value -> KeyOrigin.isInherited(invocation, value));
        return values;
    }

    @Override
    public @Nullable String header(String name) {
        return outer != null && headers(name).isEmpty() ? outer.header(name) : ServedRequest.super.header(name);
    }

    @Override
    @SuppressWarnings("ReferenceEquality") // Each call of a user brings an equal object, but never the same one.
    public @Nullable Principal principal() {
        Principal user = outer != null ? outer.principal() : Callers.principalOfThisThread();
        return user == staleUser ? null : user;
    }

    @Override
    public <T> @Nullable T unwrap(Class<T> type) {
        return type.isInstance(invocation) ? type.cast(invocation) : outer == null ? null : outer.unwrap(type);
    }
}
