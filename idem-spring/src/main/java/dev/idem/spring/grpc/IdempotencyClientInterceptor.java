package dev.idem.spring.grpc;

import dev.idem.spring.client.RetrySettings;
import dev.idem.spring.internal.grpc.Statuses;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;

/**
 * Gives each unary gRPC call one key, and retries it under that key after {@code UNAVAILABLE}, {@code in-progress} or {@code locked}.
 * It leaves alone the methods that declare an {@code idempotency_level}. Inside guarded work the key is derived from the attempt,
 * and a second call of one method is refused with an {@link IllegalStateException}, unless it has a key of its own or repeats one
 * that failed. Add it only to channels whose servers honour the key. It is thread safe.
 */
public final class IdempotencyClientInterceptor implements ClientInterceptor {

    private final RetrySettings settings;
    private final Metadata.Key<String> header;

    /** Uses {@link RetrySettings#DEFAULTS}. */
    public IdempotencyClientInterceptor() {
        this(RetrySettings.DEFAULTS);
    }

    public IdempotencyClientInterceptor(RetrySettings settings) {
        this.settings = settings;
        this.header = Statuses.textKey(settings.header());
    }

    @Override
    public <Q, R> ClientCall<Q, R> interceptCall(MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
        return method.getType() != MethodDescriptor.MethodType.UNARY || method.isSafe() || method.isIdempotent()
                ? next.newCall(method, options)
                : new RetryingCall<>(settings, header, method, options, next);
    }
}
