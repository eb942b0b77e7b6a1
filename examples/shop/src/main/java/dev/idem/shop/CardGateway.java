package dev.idem.shop;

import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.web.server.ResponseStatusException;

/** Stands for a card company. It keeps its own books, takes idempotency keys, and can lose an answer. */
@Component
class CardGateway {

    /** The card on which a charge goes through but its answer is lost. */
    static final String TIMES_OUT = "times-out";

    record Charge(String id, long amount) {}

    private final JdbcClient jdbc;

    CardGateway(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    Charge charge(String key, @Nullable String card, long amount) {
        jdbc.sql(
                        "INSERT INTO card_charge SELECT ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM card_charge WHERE request_key = ?)")
                .params(key, UUID.randomUUID().toString(), amount, key)
                .update();
        if (TIMES_OUT.equals(card)) {
            throw new ResponseStatusException(HttpStatus.GATEWAY_TIMEOUT, "The card gateway did not answer");
        }
        return find(key).orElseThrow();
    }

    Optional<Charge> find(String key) {
        return jdbc.sql("SELECT id, amount FROM card_charge WHERE request_key = ?")
                .param(key)
                .query(Charge.class)
                .optional();
    }
}
