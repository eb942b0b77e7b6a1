package dev.idem.manual.outbox;

import dev.idem.Outbox;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Orders {
    private final JdbcTemplate jdbc;
    private final Outbox outbox;

    public Orders(JdbcTemplate jdbc, Outbox outbox) {
        this.jdbc = jdbc;
        this.outbox = outbox;
    }

    @Transactional
    public void markPaid(String orderNo, long amount) {
        jdbc.update("UPDATE orders SET status = 'PAID' WHERE order_no = ?", orderNo);
        outbox.add("receipt", new Receipt(orderNo, amount));
    }

    @Transactional
    public void changeStatus(String orderNo, String status) {
        jdbc.update("UPDATE orders SET status = ? WHERE order_no = ?", status, orderNo);
        outbox.add("order-events", new OrderEvent(orderNo, status), orderNo);
    }
}
