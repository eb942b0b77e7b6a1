package dev.idem.it.differential.app;

/** The application's own unchecked failure. */
public class OutOfStockException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    OutOfStockException() {
        super("Out of stock");
    }
}
