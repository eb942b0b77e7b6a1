package dev.idem.rpc;

import com.google.protobuf.StringValue;
import com.google.protobuf.Struct;
import dev.idem.spring.Idempotent;
import io.grpc.BindableService;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.util.Optional;
import org.aspectj.lang.ProceedingJoinPoint;
import org.aspectj.lang.annotation.Around;
import org.aspectj.lang.annotation.Aspect;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.annotation.Order;
import org.springframework.grpc.server.service.GrpcService;
import org.springframework.retry.annotation.Retryable;
import org.springframework.transaction.annotation.Transactional;

/** A gRPC service with one method for each way of guarding. A request is a map, whose bytes depend on the order of its entries. */
@GrpcService
public class Till implements BindableService {

    private static final String ID = "#request.fieldsMap['id'].stringValue";

    @Aspect
    @Order(0)
    static class OuterRetry {

        @Around("execution(* dev.idem.rpc.Till.retriedOutside(..))")
        Object retry(ProceedingJoinPoint call) throws Throwable {
            try {
                return call.proceed();
            } catch (IllegalStateException e) {
                return call.proceed();
            }
        }
    }

    /** A service under a method that has no annotation. */
    public static class Cashier {

        @Autowired
        private Work work;

        @Transactional
        @Idempotent(from = Idempotent.From.HEADER)
        public String take(String id, String steps) {
            return work.run(id, steps);
        }
    }

    @Autowired
    private Work work;

    @Autowired
    private Cashier cashier;

    @Lazy
    @Autowired
    private Till self;

    static MethodDescriptor<Struct, StringValue> method(String name) {
        return Grpc.method("shop.Till/" + name, Struct.getDefaultInstance(), StringValue.getDefaultInstance());
    }

    @Override
    public final ServerServiceDefinition bindService() {
        return ServerServiceDefinition.builder("shop.Till")
                .addMethod(method("Plain"), ServerCalls.asyncUnaryCall(this::plain))
                .addMethod(method("PlainUnguarded"), ServerCalls.asyncUnaryCall(this::plainUnguarded))
                .addMethod(method("InTransaction"), ServerCalls.asyncUnaryCall(this::inTransaction))
                .addMethod(method("InTransactionUnguarded"), ServerCalls.asyncUnaryCall(this::inTransactionUnguarded))
                .addMethod(method("Retried"), ServerCalls.asyncUnaryCall(this::retried))
                .addMethod(method("ByOrder"), ServerCalls.asyncUnaryCall(this::byOrder))
                .addMethod(method("Recovered"), ServerCalls.asyncUnaryCall(this::recovered))
                .addMethod(method("Impatient"), ServerCalls.asyncUnaryCall(this::impatient))
                .addMethod(method("RetriedOutside"), ServerCalls.asyncUnaryCall(this::retriedOutside))
                .addMethod(method("OverTransactions"), ServerCalls.asyncUnaryCall(this::overTransactions))
                .addMethod(method("Twice"), ServerCalls.asyncUnaryCall(this::twice))
                .addMethod(method("Delegate"), ServerCalls.asyncUnaryCall(this::delegate))
                .addMethod(
                        Grpc.method(
                                        "shop.Till/Upload",
                                        StringValue.getDefaultInstance(),
                                        StringValue.getDefaultInstance())
                                .toBuilder()
                                .setType(MethodDescriptor.MethodType.CLIENT_STREAMING)
                                .build(),
                        ServerCalls.asyncClientStreamingCall(this::upload))
                .build();
    }

    @Idempotent
    public void plain(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    public void plainUnguarded(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    @Idempotent
    @Transactional
    public void inTransaction(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    @Transactional
    public void inTransactionUnguarded(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    @Idempotent
    @Transactional
    @Retryable(backoff = @org.springframework.retry.annotation.Backoff(delay = 1))
    public void retried(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    @Idempotent(key = ID)
    public void byOrder(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    @Idempotent(key = ID, recover = "findReceipt")
    public void recovered(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    @Idempotent(waitFor = "0s", content = "@work.arrive(" + ID + ")")
    public void impatient(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    @Idempotent
    public void retriedOutside(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    @Idempotent(key = ID, effects = Idempotent.Effects.TRANSACTIONS)
    public void overTransactions(Struct request, StreamObserver<StringValue> observer) {
        run(request, observer);
    }

    public Optional<StringValue> findReceipt(Struct request, StreamObserver<StringValue> observer) {
        return Optional.of(StringValue.of("found")).filter(found -> work.rows(field(request, "id")) > 0);
    }

    public void delegate(Struct request, StreamObserver<StringValue> observer) {
        observer.onNext(StringValue.of(cashier.take(field(request, "id"), field(request, "steps"))));
        observer.onCompleted();
    }

    /** gRPC runs the body of a client-streaming method as the call starts, before any message. */
    public StreamObserver<StringValue> upload(StreamObserver<StringValue> observer) {
        observer.onNext(StringValue.of(cashier.take("upload", "write")));
        observer.onCompleted();
        return new Grpc.Recorder();
    }

    public void twice(Struct request, StreamObserver<StringValue> observer) {
        self.plain(request, new Grpc.Recorder());
        self.plain(request, new Grpc.Recorder());
        observer.onNext(StringValue.of("both"));
        observer.onCompleted();
    }

    private void run(Struct request, StreamObserver<StringValue> observer) {
        work.run(field(request, "id"), field(request, "steps"), observer);
    }

    private static String field(Struct request, String name) {
        return request.getFieldsOrThrow(name).getStringValue();
    }
}
