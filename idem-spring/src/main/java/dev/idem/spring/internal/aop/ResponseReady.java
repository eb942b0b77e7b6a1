package dev.idem.spring.internal.aop;

/** Leaves a handler's advice with no value, because the bytes of its response are there and no object is to be rendered. */
public final class ResponseReady extends RuntimeException {

    private static final long serialVersionUID = 1L;

    public ResponseReady() {
        super("Idem has the response to this request", null, false, false);
    }
}
