package dev.idem.spring.internal.dubbo;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.caller.ServedRequest;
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

    @Override
    public Result invoke(Invoker<?> invoker, Invocation invocation) {
        ServedRequest outer;
        try {
            outer = outerRequest(invoker.getUrl());
        } catch (IllegalStateException hidden) {
            // This event loop hides its request. A guarded method will say so, and any other must still run.
            return invoker.invoke(invocation);
        }
        ServedInvocation served = new ServedInvocation(invocation, new RequestState(), outer);
        invocation.put(ServedInvocation.class, served);
        Result result = requireNonNull(Callers.withinRequest(served, () -> invoker.invoke(invocation)));
        // This runs before the listeners of all filters.
        return result.whenCompleteWithContext((response, failure) -> {
            if (response != null && response.getException() instanceof IdemException refusal) {
                invocation.put(IdemException.class, refusal);
            }
        });
    }

    /** Dubbo calls a provider of the same JVM on the consumer's thread. Hiding that thread's request would lose its caller and tenant. */
    private static @Nullable ServedRequest outerRequest(URL url) {
        Callers callers = "injvm".equals(url.getProtocol())
                ? SpringExtensionInjector.get(url.getOrDefaultApplicationModel())
                        .getInstance(Callers.class, "idemCallers")
                : null;
        return callers == null ? null : callers.servedRequest();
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
