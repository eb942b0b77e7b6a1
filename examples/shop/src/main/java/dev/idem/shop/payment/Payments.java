package dev.idem.shop.payment;

import dev.idem.shop.Order;
import dev.idem.shop.Orders;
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
        jdbc.sql("INSERT INTO booking VALUES (?, ?)")
                .params(orderNo, reportedBy)
                .update();
    }

    /** Returns the key of the order's current payment. A decline ends a payment for good, so the next card needs a new key. */
    String paymentNo(String orderNo) {
        int declines = jdbc.sql("SELECT COUNT(*) FROM declined_payment WHERE order_no = ?")
                .param(orderNo)
                .query(Integer.class)
                .single();
        return orderNo + "/" + (declines + 1);
    }

    /** Lets the order be paid with another card, or be cancelled. Its writes belong in the caller's transaction. */
    void reopen(Order order) {
        orders.move(order, Order.Status.CREATED);
        jdbc.sql("INSERT INTO declined_payment VALUES (?)")
                .param(order.orderNo())
                .update();
    }
}
