package dev.idem.manual.outbox;

import dev.idem.spring.OutboxHandler;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class Receipts {
    private final JdbcTemplate jdbc;

    public Receipts(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @OutboxHandler("receipt")
    @Transactional
    public void issue(Receipt receipt) {
        jdbc.update("INSERT INTO receipt (order_no, amount) VALUES (?, ?)", receipt.orderNo(), receipt.amount());
    }
}
