package dev.idem.spring.internal.grpc;

import static dev.idem.SetupException.Kind.RPC_SETUP;
import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spi.Call;
import dev.idem.spi.transaction.Transactions;
import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.aop.ServiceRunner;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.caller.RequestState;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.beans.factory.ListableBeanFactory;

/**
 * Guards the unary methods of gRPC services. The {@link ServiceAdapter} finds their key, caller and content, and this adapter
 * takes their result from their observer.
 */
public record GrpcAdapter(
        ServiceAdapter services, Callers callers, Transactions transactions, ListableBeanFactory beans)
        implements MethodAdapter {

    @Override
    public boolean servesRpc(GuardedMethod guarded) {
        return Stream.of(guarded.method().getParameterTypes()).anyMatch(StreamObserver.class::isAssignableFrom);
    }

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        UnaryMethod unary = UnaryMethod.of(spec, beans);
        if (unary == null) {
            return null;
        }
        MethodInterceptor service = services.adviceFor(spec);
        return invocation -> {
            @SuppressWarnings("unchecked")
            StreamObserver<Object> observer =
                    (StreamObserver<Object>) invocation.getArguments()[unary.observerAt()];
            ServedCall served = callOf(observer, spec.guarded());
            ServiceRunner runner = (unused, guarded, call, innerCaller) -> {
                if (call.kind() == Call.Kind.CLIENT_KEY && !(observer instanceof ServerCallStreamObserver)) {
                    requireFirstUse(call, spec);
                }
                new UnaryCall(unary, observer, served, transactions).run(guarded, call, innerCaller);
                return null;
            };
            ((ProxyMethodInvocation) invocation).setUserAttribute(ServiceRunner.ATTRIBUTE, runner);
            return service.invoke(invocation);
        };
    }

    /** Code that passes observers of its own can call the method many times in one request, whose key stands for only one call. */
    private void requireFirstUse(Call call, GuardSpec spec) {
        RequestState state = requireNonNull(callers.servedRequest()).state();
        if (state.shared(spec, AtomicBoolean.class, AtomicBoolean::new).getAndSet(true)) {
            throw spec.engine()
                    .countRefusal(
                            call.operation(),
                            new IdemException.KeyMissing("the request for a second call of this method"));
        }
    }

    /** Returns the call that an observer answers, or null if it is not a server's own. */
    private @Nullable ServedCall callOf(StreamObserver<Object> observer, GuardedMethod guarded) {
        if (!(observer instanceof ServerCallStreamObserver) || observer instanceof HeldServerObserver) {
            return null;
        }
        if (!(callers.servedRequest() instanceof ServedCall served)) {
            // Taking the call for an anonymous one could give one caller's response to another.
            throw guarded.refuse(
                    RPC_SETUP,
                    "Idem cannot see the metadata of its gRPC call, which holds the key and may name the caller.",
                    "Build the server with intercept(new IdempotencyServerInterceptor()), and call the method on gRPC's thread.");
        }
        if (!served.isUnary()) {
            throw UnaryMethod.refuseStreaming(guarded);
        }
        return served;
    }
}
