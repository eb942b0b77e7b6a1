package dev.idem.boot.internal.actuator;

/** Ends an operator's request with the status 400. Its message says what to send in its place. */
final class BadRequest extends RuntimeException {
    private static final long serialVersionUID = 1L;

    BadRequest(String reason) {
        super(reason);
    }
}
