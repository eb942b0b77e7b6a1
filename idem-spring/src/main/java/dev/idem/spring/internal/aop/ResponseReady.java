package dev.idem.spring.internal.aop;

/**
 * Is thrown out of a handler's advice in place of a result when Idem already has the bytes of the response, so that
 * Spring renders nothing.
 */
public final class ResponseReady extends RuntimeException {

    public ResponseReady() {
        super("Idem has the response to this request", null, false, false);
    }
}
