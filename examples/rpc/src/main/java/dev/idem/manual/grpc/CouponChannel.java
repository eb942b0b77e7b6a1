package dev.idem.manual.grpc;

import dev.idem.spring.grpc.IdempotencyClientInterceptor;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;

/** A channel to the coupon service, on which a call is safe to send again. */
public final class CouponChannel {

    private CouponChannel() {}

    public static ManagedChannel open(String host, int port) {
        return ManagedChannelBuilder.forAddress(host, port)
                .intercept(new IdempotencyClientInterceptor())
                .usePlaintext()
                .build();
    }
}
