package dev.idem.shop;

import java.util.Objects;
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

    /** The card that is always declined. */
    static final String DECLINED = "declined";

    record Charge(String id, long amount) {}

    private record Request(String orderNo, String card, long amount) {}

    /** The gateway's final answer that nothing was charged. */
    static class Declined extends ResponseStatusException {
        private static final long serialVersionUID = 1;

        Declined() {
            super(HttpStatus.PAYMENT_REQUIRED, "The card was declined");
        }
    }

    private final JdbcClient jdbc;

    CardGateway(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    Charge charge(String key, String orderNo, @Nullable String card, long amount) {
        Request request = new Request(orderNo, Objects.requireNonNullElse(card, ""), amount);
        if (!request.equals(firstUnder(key, request))) {
            throw new ResponseStatusException(
                    HttpStatus.BAD_GATEWAY, "The card gateway knows that key with other content");
        }
        if (DECLINED.equals(card)) {
            throw new Declined();
        }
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

    private Request firstUnder(String key, Request request) {
        jdbc.sql(
                        "INSERT INTO card_request SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM card_request WHERE request_key = ?)")
                .params(key, request.orderNo(), request.card(), request.amount(), key)
                .update();
        return jdbc.sql("SELECT * FROM card_request WHERE request_key = ?")
                .param(key)
                .query(Request.class)
                .single();
    }
}
