package dev.idem.manual.testing;

import static dev.idem.spring.Idempotent.Effects.STEPS;

import dev.idem.Outbox;
import dev.idem.Steps;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Payments {
    private final Gateway gateway;
    private final JdbcTemplate jdbc;
    private final Outbox outbox;

    public Payments(Gateway gateway, JdbcTemplate jdbc, Outbox outbox) {
        this.gateway = gateway;
        this.jdbc = jdbc;
        this.outbox = outbox;
    }

    @Idempotent(name = "pay", key = "#orderNo", effects = STEPS, resumeWithin = "1h")
    public String pay(String orderNo) {
        Steps steps = Steps.current();
        String chargeId = steps.remote("charge", String.class, key -> gateway.charge(key, orderNo));
        steps.transaction("paid", () -> {
            jdbc.update("INSERT INTO payment (order_no, charge_id) VALUES (?, ?)", orderNo, chargeId);
            outbox.add("receipt", orderNo);
        });
        return chargeId;
    }

    @OutboxHandler("receipt")
    @Transactional
    public void issueReceipt(String orderNo) {
        jdbc.update("INSERT INTO receipt (order_no) VALUES (?)", orderNo);
    }
}
