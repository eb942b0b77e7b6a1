package dev.idem.manual.grpc;

import dev.idem.spring.grpc.IdempotencyServerInterceptor;
import io.grpc.Server;
import io.grpc.netty.NettyServerBuilder;
import java.io.IOException;
import java.net.SocketAddress;

/** The server of an application that does not use Spring gRPC. */
public final class CouponServer {

    private CouponServer() {}

    public static Server start(SocketAddress address, CouponService coupons) throws IOException {
        return NettyServerBuilder.forAddress(address)
                .addService(coupons)
                .intercept(new IdempotencyServerInterceptor())
                .build()
                .start();
    }
}
