package dev.idem.spring.internal.grpc;

import io.grpc.stub.StreamObserver;
import org.jspecify.annotations.Nullable;

/** How a unary call ends: with a response, or else with a failure. */
record Answer(@Nullable Object response, @Nullable Throwable failure) {

    static Answer of(@Nullable Object response) {
        return new Answer(response, null);
    }

    static Answer failed(Throwable failure) {
        return new Answer(null, failure);
    }

    void sendTo(StreamObserver<Object> observer) {
        if (failure != null) {
            observer.onError(failure);
        } else {
            observer.onNext(response);
            observer.onCompleted();
        }
    }
}
