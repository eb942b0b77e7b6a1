package dev.idem.spring.internal.grpc;

import io.grpc.stub.ServerCallStreamObserver;

/** Lets a guarded method cast its observer as usual, to ask about cancellation. Only its answer is held back. */
final class HeldServerObserver extends ServerCallStreamObserver<Object> {

    private final ServerCallStreamObserver<?> real;
    private final HeldAnswer held;

    HeldServerObserver(ServerCallStreamObserver<?> real, HeldAnswer held) {
        this.real = real;
        this.held = held;
    }

    @Override
    public void onNext(Object response) {
        held.onNext(response);
    }

    @Override
    public void onError(Throwable failure) {
        held.onError(failure);
    }

    @Override
    public void onCompleted() {
        held.onCompleted();
    }

    @Override
    public boolean isCancelled() {
        return real.isCancelled();
    }

    @Override
    public boolean isReady() {
        return real.isReady();
    }

    @Override
    public void setOnCancelHandler(Runnable handler) {
        real.setOnCancelHandler(handler);
    }

    @Override
    public void setOnReadyHandler(Runnable handler) {
        real.setOnReadyHandler(handler);
    }

    @Override
    public void setOnCloseHandler(Runnable handler) {
        real.setOnCloseHandler(handler);
    }

    @Override
    public void setOnReadyThreshold(int bytes) {
        real.setOnReadyThreshold(bytes);
    }

    @Override
    public void setCompression(String compression) {
        real.setCompression(compression);
    }

    @Override
    public void setMessageCompression(boolean enable) {
        real.setMessageCompression(enable);
    }

    @Override
    public void disableAutoInboundFlowControl() {
        real.disableAutoInboundFlowControl();
    }

    @Override
    public void disableAutoRequest() {
        real.disableAutoRequest();
    }

    @Override
    public void request(int count) {
        real.request(count);
    }
}
