package dev.idem.rpc;

import com.google.protobuf.Message;
import com.google.protobuf.StringValue;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import dev.idem.servers.Machine;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientInterceptor;
import io.grpc.ClientInterceptors;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.MetadataUtils;
import io.grpc.stub.StreamObserver;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;

/** Calls the {@link Till} as one caller, with or without a key of its own. */
record Grpc(Channel channel, String caller, String key) {

    /** All that a client hears of one call. */
    record Heard(Status.Code status, String text, Metadata trailers) {

        String code() {
            return trailers.get(header("idem-code"));
        }

        boolean replayed() {
            return trailers.containsKey(header("idempotent-replayed"));
        }

        String summary() {
            return status + " " + text;
        }
    }

    static class Recorder implements StreamObserver<StringValue> {

        final List<String> heard = new ArrayList<>();

        @Override
        public void onNext(StringValue response) {
            heard.add(response.getValue());
        }

        @Override
        public void onError(Throwable failure) {
            heard.add(failure.toString());
        }

        @Override
        public void onCompleted() {
            heard.add("completed");
        }
    }

    static <Q extends Message, R extends Message> MethodDescriptor<Q, R> method(String name, Q request, R response) {
        return MethodDescriptor.newBuilder(ProtoUtils.marshaller(request), ProtoUtils.marshaller(response))
                .setType(MethodDescriptor.MethodType.UNARY)
                .setFullMethodName(name)
                .build();
    }

    static Metadata.Key<String> header(String name) {
        return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
    }

    static ManagedChannel channelTo(int port) {
        return ManagedChannelBuilder.forAddress(Machine.LOOPBACK, port)
                .proxyDetector(address -> null)
                .usePlaintext()
                .build();
    }

    static Struct request(String id, String steps) {
        return Struct.newBuilder()
                .putFields("id", text(id))
                .putFields("steps", text(steps))
                .build();
    }

    static Value text(String text) {
        return Value.newBuilder().setStringValue(text).build();
    }

    Grpc as(String otherCaller) {
        return new Grpc(channel, otherCaller, key);
    }

    Grpc withKey(String otherKey) {
        return new Grpc(channel, caller, otherKey);
    }

    Grpc through(ClientInterceptor interceptor) {
        return new Grpc(ClientInterceptors.intercept(channel, interceptor), caller, key);
    }

    Channel withHeaders() {
        Metadata headers = new Metadata();
        if (caller != null) {
            headers.put(header("user-id"), caller);
        }
        if (key != null) {
            headers.put(header("idempotency-key"), key);
        }
        return ClientInterceptors.intercept(channel, MetadataUtils.newAttachHeadersInterceptor(headers));
    }

    String call(String method, String id, String steps) {
        return ClientCalls.blockingUnaryCall(
                        withHeaders(), Till.method(method), CallOptions.DEFAULT, request(id, steps))
                .getValue();
    }

    Future<StringValue> start(String method, String id, String steps) {
        return ClientCalls.futureUnaryCall(
                withHeaders().newCall(Till.method(method), CallOptions.DEFAULT), request(id, steps));
    }

    Heard send(String method, String id, String steps) {
        return send(method, request(id, steps));
    }

    Heard send(String method, Struct request) {
        AtomicReference<Metadata> trailers = new AtomicReference<>();
        Channel capturing = ClientInterceptors.intercept(
                withHeaders(), MetadataUtils.newCaptureMetadataInterceptor(new AtomicReference<>(), trailers));
        try {
            StringValue response =
                    ClientCalls.blockingUnaryCall(capturing, Till.method(method), CallOptions.DEFAULT, request);
            return new Heard(Status.Code.OK, response.getValue(), trailers.get());
        } catch (StatusRuntimeException e) {
            return new Heard(e.getStatus().getCode(), e.getStatus().getDescription(), e.getTrailers());
        }
    }
}
