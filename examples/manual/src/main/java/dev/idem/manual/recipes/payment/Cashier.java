package dev.idem.manual.recipes.payment;

import static dev.idem.spring.Idempotent.Effects.STEPS;

import dev.idem.Outbox;
import dev.idem.Steps;
import dev.idem.spring.Idempotent;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.web.server.ResponseStatusException;

@Service
public class Cashier {

    private final JdbcClient jdbc;
    private final CardGateway gateway;
    private final Outbox outbox;

    public Cashier(JdbcClient jdbc, CardGateway gateway, Outbox outbox) {
        this.jdbc = jdbc;
        this.gateway = gateway;
        this.outbox = outbox;
    }

    @Idempotent(name = "pay", key = "{#customer, #paymentNo}", effects = STEPS, resumeWithin = "1h")
    public CardGateway.Charge pay(String customer, String paymentNo, String orderNo, String card) {
        Steps steps = Steps.current();
        long cents = steps.transaction("reserve", Long.class, () -> reserve(customer, orderNo));
        CardGateway.Charge charge =
                steps.remote("charge", CardGateway.Charge.class, key -> gateway.charge(key, orderNo, card, cents));
        if (charge.succeeded()) {
            steps.transaction("paid", () -> {
                setStatus(orderNo, "PAID");
                outbox.add("receipt", new Receipts.Receipt(customer, orderNo, charge.id(), cents));
            });
        } else {
            steps.transaction("declined", () -> setStatus(orderNo, "NEW"));
        }
        return charge;
    }

    /** Lets only one payment at a time take the order, and returns the order's price. */
    private long reserve(String customer, String orderNo) {
        String sql = "UPDATE card_order SET status = 'PAYING' WHERE order_no = ? AND customer = ? AND status = 'NEW'";
        int reserved = jdbc.sql(sql).params(orderNo, customer).update();
        if (reserved == 0) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "The order is not open for payment");
        }
        return jdbc.sql("SELECT cents FROM card_order WHERE order_no = ?")
                .param(orderNo)
                .query(Long.class)
                .single();
    }

    private void setStatus(String orderNo, String status) {
        jdbc.sql("UPDATE card_order SET status = ? WHERE order_no = ?")
                .params(status, orderNo)
                .update();
    }
}
