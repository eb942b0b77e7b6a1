package dev.idem.shop;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** What the shop knows about the payment of each order. */
@Service
class Payments {
    private final JdbcClient jdbc;
    private final Orders orders;

    Payments(JdbcClient jdbc, Orders orders) {
        this.jdbc = jdbc;
        this.orders = orders;
    }

    /** The gateway's callback and the buyer's poll both report a payment. The first of them books it. */
    @Idempotent(name = "mark-paid", key = "#orderNo", content = Idempotent.NONE, shared = true, ttl = "forever")
    @Transactional
    void markPaid(String orderNo, String reportedBy) {
        orders.move(orders.ofAnyCustomer(orderNo), Order.Status.PAID);
        jdbc.sql("INSERT INTO receipt VALUES (?, ?)")
                .params(orderNo, reportedBy)
                .update();
    }

    /** Returns the step for the order's next charge. It changes only when the gateway has declined the last one. */
    String chargeStep(String orderNo) {
        int declines = jdbc.sql("SELECT COUNT(*) FROM decline WHERE order_no = ?")
                .param(orderNo)
                .query(Integer.class)
                .single();
        return declines == 0 ? "charge" : "charge " + (declines + 1);
    }

    /** Counts each key once, so that a stalled worker cannot move the step past a charge that is in doubt. */
    void noteDecline(String orderNo, String key) {
        jdbc.sql("MERGE INTO decline KEY (request_key) VALUES (?, ?)")
                .params(key, orderNo)
                .update();
    }
}
