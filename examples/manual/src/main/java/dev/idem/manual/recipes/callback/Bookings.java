package dev.idem.manual.recipes.callback;

import dev.idem.spring.Idempotent;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Bookings {

    public record Booking(String orderNo, long cents, String reportedBy) {}

    private final JdbcClient jdbc;

    public Bookings(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(name = "mark-paid", key = "#orderNo", content = Idempotent.NONE, shared = true, ttl = "forever")
    @Transactional
    public void markPaid(String orderNo, long cents, String reportedBy) {
        jdbc.sql("INSERT INTO booking VALUES (?, ?, ?)")
                .params(orderNo, cents, reportedBy)
                .update();
        jdbc.sql("UPDATE online_order SET status = 'PAID' WHERE order_no = ? AND status = 'NEW'")
                .param(orderNo)
                .update();
    }

    public boolean hasOrder(String orderNo, long cents) {
        return jdbc.sql("SELECT order_no FROM online_order WHERE order_no = ? AND cents = ?")
                .params(orderNo, cents)
                .query(String.class)
                .optional()
                .isPresent();
    }

    public List<Booking> all() {
        return jdbc.sql("SELECT * FROM booking").query(Booking.class).list();
    }
}
