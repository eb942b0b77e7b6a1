package dev.idem.manual.reference;

import dev.idem.Idem;
import java.util.UUID;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;

/** Guards a lambda, with no annotation. */
@Service
class Refunds {

    record Refund(String number, long amount) {}

    record Receipt(String id) {}

    private final Idem idem;
    private final JdbcTemplate jdbc;

    Refunds(Idem idem, JdbcTemplate jdbc) {
        this.idem = idem;
        this.jdbc = jdbc;
    }

    public Receipt refund(Refund refund) {
        return idem.guard("refund", refund.number()).content(refund).call(Receipt.class, () -> pay(refund));
    }

    private Receipt pay(Refund refund) {
        jdbc.update("INSERT INTO refunds VALUES (?, ?)", refund.number(), refund.amount());
        return new Receipt(UUID.randomUUID().toString());
    }
}
