package dev.idem.shop;

import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;

/** What the shop knows about the payment of each order. */
@Service
class Payments {
    private final JdbcClient jdbc;

    Payments(JdbcClient jdbc) {
        this.jdbc = jdbc;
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
