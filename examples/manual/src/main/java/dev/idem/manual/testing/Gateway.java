package dev.idem.manual.testing;

import java.util.Optional;

/** A card gateway. Each method that moves money returns the id of the movement. */
public interface Gateway {

    /** Charges once for each key. */
    String charge(String key, String orderNo);

    /** Refunds each time that it is called. */
    String refund(String orderNo);

    Optional<String> findRefund(String orderNo);
}
