package dev.idem.manual.guarantees;

import java.util.Optional;

/** A payment gateway. It carries out each key once, and can be asked what it has done under a key. */
public interface Gateway {

    record Charge(String id, long amount) {}

    record Refund(String id, long amount) {}

    /** The gateway's final answer that it has not charged the card. */
    final class CardDeclined extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    Charge charge(String key, String card, long amount);

    Optional<Charge> findCharge(String key);

    Refund refund(String key, long amount);

    Optional<Refund> findRefund(String key);
}
