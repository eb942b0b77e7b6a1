package dev.idem.bench.ways;

import com.google.protobuf.StringValue;
import dev.idem.bench.Testbed;
import dev.idem.bench.app.Business;
import dev.idem.spring.Idempotent;
import dev.idem.spring.grpc.IdempotencyClientInterceptor;
import dev.idem.spring.grpc.IdempotencyServerInterceptor;
import io.grpc.BindableService;
import io.grpc.CallOptions;
import io.grpc.ClientInterceptor;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.MetadataUtils;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.context.annotation.Import;

/** A unary method on three servers. One has Idem's interceptors on both sides, one calls a guarded service, and one has nothing of Idem's. */
@Import(Grpc.Orders.class)
class Grpc implements AutoCloseable {
    private static final MethodDescriptor<StringValue, StringValue> PLACE = MethodDescriptor.newBuilder(
                    ProtoUtils.marshaller(StringValue.getDefaultInstance()),
                    ProtoUtils.marshaller(StringValue.getDefaultInstance()))
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName("bench.Orders/Place")
            .build();

    private final List<Server> servers = new ArrayList<>();
    private final List<ManagedChannel> channels = new ArrayList<>();

    static class Orders implements BindableService {
        @Idempotent
        public void place(StringValue order, StreamObserver<StringValue> receipt) {
            receipt.onNext(StringValue.of(Business.work().status()));
            receipt.onCompleted();
        }

        @Override
        public final ServerServiceDefinition bindService() {
            return ServerServiceDefinition.builder("bench.Orders")
                    .addMethod(PLACE, ServerCalls.asyncUnaryCall(this::place))
                    .build();
        }
    }

    List<Way> ways(Testbed testbed) throws IOException {
        Consumer<String> unguarded = serve(new Orders().bindService());
        Services services = testbed.bean(Services.class);
        Orders callingService = new Orders() {
            @Override
            public void place(StringValue order, StreamObserver<StringValue> receipt) {
                receipt.onNext(StringValue.of(services.order(order.getValue()).status()));
                receipt.onCompleted();
            }
        };
        return List.of(
                Way.of("service in gRPC", testbed, unguarded, serve(callingService.bindService())),
                Way.of(
                        "gRPC",
                        testbed,
                        unguarded,
                        serve(
                                ServerInterceptors.intercept(
                                        testbed.bean(Orders.class), new IdempotencyServerInterceptor()),
                                new IdempotencyClientInterceptor())));
    }

    /** Starts a server, and returns a call to it. */
    private Consumer<String> serve(ServerServiceDefinition service, ClientInterceptor... interceptors)
            throws IOException {
        Server server = NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .addService(service)
                .build()
                .start();
        servers.add(server);
        Metadata caller = new Metadata();
        caller.put(Metadata.Key.of("user-id", Metadata.ASCII_STRING_MARSHALLER), "alice");
        ManagedChannel channel = NettyChannelBuilder.forAddress(
                        new InetSocketAddress(InetAddress.getLoopbackAddress(), server.getPort()))
                .intercept(MetadataUtils.newAttachHeadersInterceptor(caller))
                .intercept(interceptors)
                .usePlaintext()
                .build();
        channels.add(channel);
        return key -> ClientCalls.blockingUnaryCall(channel, PLACE, CallOptions.DEFAULT, StringValue.of(key));
    }

    @Override
    public void close() {
        channels.forEach(ManagedChannel::shutdownNow);
        servers.forEach(Server::shutdownNow);
    }
}
