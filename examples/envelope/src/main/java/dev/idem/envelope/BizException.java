package dev.idem.envelope;

public class BizException extends RuntimeException {

    public BizException(String message) {
        super(message);
    }
}
