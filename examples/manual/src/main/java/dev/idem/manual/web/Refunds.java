package dev.idem.manual.web;

import dev.idem.spring.Idempotent;
import java.util.UUID;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Refunds {

    public record Refund(String id, int cents) {}

    private final JdbcTemplate jdbc;

    public Refunds(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(from = Idempotent.From.HEADER)
    @Transactional
    public Refund refund(String orderNo, int cents) {
        Refund refund = new Refund(UUID.randomUUID().toString(), cents);
        jdbc.update("INSERT INTO refund VALUES (?, ?, ?)", refund.id(), orderNo, cents);
        return refund;
    }
}
