package dev.idem.shop.crash;

import dev.idem.shop.crash.Event.Kind;
import dev.idem.shop.crash.Event.Lane;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The scene's two orders, and a stand-in for the card gateway. Each write is reported once it has committed. */
class Books {
    private final JdbcClient jdbc;

    Books(JdbcClient jdbc) {
        this.jdbc = jdbc;
        jdbc.sql("CREATE TABLE IF NOT EXISTS orders (order_no VARCHAR(16) PRIMARY KEY, status VARCHAR(16))")
                .update();
        jdbc.sql("CREATE TABLE IF NOT EXISTS card_charge (request_key VARCHAR(36) PRIMARY KEY, order_no VARCHAR(16))")
                .update();
    }

    void reserve(String orderNo) {
        setStatus(orderNo, "PAYING", "Step 1 reserves the order.");
    }

    /** Like a real gateway, this charges the card once for each key. */
    void charge(String key, String orderNo) {
        int charged = jdbc.sql(
                        "INSERT INTO card_charge SELECT ?, ? WHERE NOT EXISTS (SELECT 1 FROM card_charge WHERE request_key = ?)")
                .params(key, orderNo, key)
                .update();
        if (charged == 0) {
            Event.report(laneOf(orderNo), Kind.GOOD, "Step 2 resends its key. Nothing more is charged.");
        } else if (charges(orderNo) == 1) {
            Event.report(laneOf(orderNo), Kind.STEP, "Step 2 charges the card.");
        } else {
            Event.report(laneOf(orderNo), Kind.BAD, "Step 2 charges the card again.");
        }
    }

    void markPaid(String orderNo) {
        setStatus(orderNo, "PAID", "Step 3 marks the order as paid.");
    }

    boolean isPaid(String orderNo) {
        return jdbc.sql("SELECT status = 'PAID' FROM orders WHERE order_no = ?")
                .param(orderNo)
                .query(Boolean.class)
                .single();
    }

    int charges(String orderNo) {
        return jdbc.sql("SELECT COUNT(*) FROM card_charge WHERE order_no = ?")
                .param(orderNo)
                .query(Integer.class)
                .single();
    }

    private void setStatus(String orderNo, String status, String text) {
        jdbc.sql("MERGE INTO orders VALUES (?, ?)").params(orderNo, status).update();
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void afterCommit() {
                Event.report(laneOf(orderNo), Kind.STEP, text);
            }
        });
    }

    /** Each lane has one order, whose number is the lane's name. */
    private static Lane laneOf(String orderNo) {
        return Lane.valueOf(orderNo);
    }
}
