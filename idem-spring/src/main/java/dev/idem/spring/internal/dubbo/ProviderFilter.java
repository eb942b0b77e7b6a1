package dev.idem.spring.internal.dubbo;

import static java.util.Objects.requireNonNull;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.RequestState;
import java.security.Principal;
import java.util.Objects;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.common.constants.CommonConstants;
import org.apache.dubbo.common.extension.Activate;
import org.apache.dubbo.config.spring.extension.SpringExtensionInjector;
import org.apache.dubbo.rpc.BaseFilter;
import org.apache.dubbo.rpc.Filter;
import org.apache.dubbo.rpc.Invocation;
import org.apache.dubbo.rpc.Invoker;
import org.apache.dubbo.rpc.Result;
import org.apache.dubbo.rpc.RpcContext;
import org.jspecify.annotations.Nullable;

/**
 * Shows Idem the attachments of each call to a provider, and sends Idem's refusals in a form that consumers can read. Dubbo finds
 * it through {@code META-INF/dubbo}. It stands just outside Dubbo's exception filter, which turns a refusal into a stack trace.
 */
@Activate(group = CommonConstants.PROVIDER, order = -1)
public final class ProviderFilter implements Filter, BaseFilter.Listener {

    private static final String REPLAYED = "idempotent-replayed";

    /** The attachment in which Dubbo sends the user of Spring Security. */
    private static final String USER = "security_authentication_context";

    /** Dubbo never takes that user out of the thread's security context, where a later call with no user would find it. */
    private static final ThreadLocal<@Nullable Principal> LAST_USER = new ThreadLocal<>();

    @Override
    public Result invoke(Invoker<?> invoker, Invocation invocation) {
        boolean local = isLocal(invoker.getUrl());
        Principal staleUser = local ? null : LAST_USER.get();
        if (invocation.getObjectAttachment(USER) != null) {
            LAST_USER.set(Callers.principalOfThisThread());
        }
        Callers.Binding outer;
        try {
            outer = local ? consumersBinding(invoker.getUrl()) : new Callers.Binding(null, null);
        } catch (IllegalStateException hidden) {
            // This event loop hides its request. A guarded method will say so, and any other must still run.
            return invoker.invoke(invocation);
        }
        ServedInvocation served = new ServedInvocation(invocation, new RequestState(), outer.request(), staleUser);
        invocation.put(ServedInvocation.class, served);
        Result result =
                requireNonNull(new Callers.Binding(served, outer.caller()).run(() -> invoker.invoke(invocation)));
        // This runs before the listeners of all filters.
        return result.whenCompleteWithContext((response, failure) -> {
            if (response != null && response.getException() instanceof IdemException refusal) {
                invocation.put(IdemException.class, refusal);
            }
        });
    }

    /** Dubbo calls a provider of the same JVM on the consumer's thread. Hiding that thread's request would lose its caller and tenant. */
    private static Callers.Binding consumersBinding(URL url) {
        Callers.Binding bound = Objects.requireNonNullElseGet(Callers.bound(), () -> new Callers.Binding(null, null));
        Caller caller = Caller.NONE.equals(bound.caller()) ? null : bound.caller();
        if (bound.request() != null) {
            return new Callers.Binding(bound.request(), caller);
        }
        Callers callers = SpringExtensionInjector.get(url.getOrDefaultApplicationModel())
                .getInstance(Callers.class, "idemCallers");
        return new Callers.Binding(callers == null ? null : callers.servedRequest(), caller);
    }

    static boolean isLocal(URL url) {
        return "injvm".equals(url.getProtocol());
    }

    @Override
    public void onResponse(Result response, Invoker<?> invoker, Invocation invocation) {
        Throwable failure = response.getException();
        // A filter of the application may have given its own answer to the refusal.
        if (invocation.get(IdemException.class) instanceof IdemException refusal
                && failure != null
                && (failure instanceof IdemException || failure.getClass() == RuntimeException.class)) {
            response.setException(Refusals.encode(refusal));
        }
        // Dubbo adds the response attachments of the provider's own last call to this response.
        RpcContext.getClientResponseContext().removeAttachment(REPLAYED);
        if (invocation.get(ServedInvocation.class) instanceof ServedInvocation served
                && served.state().isReplay()) {
            response.setAttachment(REPLAYED, "true");
        }
    }

    @Override
    public void onError(Throwable failure, Invoker<?> invoker, Invocation invocation) {}
}
