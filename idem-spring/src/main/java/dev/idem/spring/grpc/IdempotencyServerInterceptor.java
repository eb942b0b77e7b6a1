package dev.idem.spring.grpc;

import dev.idem.spring.internal.grpc.ServedCall;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;

/**
 * Shows Idem the metadata of each call to a gRPC server, and answers Idem's refusals with a status and the trailer {@code idem-code}.
 * Spring gRPC gets it by itself. Add it to any other server with {@code ServerBuilder.intercept}, after your own interceptors, so
 * that it runs before them. It is thread safe.
 */
public final class IdempotencyServerInterceptor implements ServerInterceptor {

    @Override
    public <Q, R> ServerCall.Listener<Q> interceptCall(
            ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
        return ServedCall.intercept(call, headers, next);
    }
}
