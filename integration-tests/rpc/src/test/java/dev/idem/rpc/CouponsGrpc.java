package dev.idem.rpc;

import com.google.protobuf.Int64Value;
import com.google.protobuf.StringValue;
import io.grpc.BindableService;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;

/** What the generator makes of {@code service Coupons { rpc Redeem(StringValue) returns (Int64Value); }}. */
final class CouponsGrpc {

    static final MethodDescriptor<StringValue, Int64Value> REDEEM =
            Grpc.method("shop.Coupons/Redeem", StringValue.getDefaultInstance(), Int64Value.getDefaultInstance());

    private CouponsGrpc() {}

    public abstract static class CouponsImplBase implements BindableService {

        public void redeem(StringValue coupon, StreamObserver<Int64Value> discount) {
            ServerCalls.asyncUnimplementedUnaryCall(REDEEM, discount);
        }

        @Override
        public final ServerServiceDefinition bindService() {
            return ServerServiceDefinition.builder("shop.Coupons")
                    .addMethod(REDEEM, ServerCalls.asyncUnaryCall(this::redeem))
                    .build();
        }
    }
}
