package dev.idem.stack.mall;

/** The one exception class for all that the mall refuses. */
public class BizException extends RuntimeException {

    private static final long serialVersionUID = 1;

    public BizException(String message) {
        super(message);
    }
}
