package dev.idem.store;

/** The database gave up the application's transaction while a claim in it competed for a record. */
public final class TransactionLostException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    private final RuntimeException reason;

    /** The reason is what the application is to see if the transaction was its caller's, and so cannot be tried again. */
    public TransactionLostException(RuntimeException reason) {
        super(reason);
        this.reason = reason;
    }

    public RuntimeException reason() {
        return reason;
    }
}
