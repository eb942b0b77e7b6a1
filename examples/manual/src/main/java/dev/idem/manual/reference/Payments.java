package dev.idem.manual.reference;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Compares only the amount of a notice, since the gateway signs each delivery anew. */
@Service
class Payments {

    record PaymentNotice(String paymentNo, long amount, String signature) {}

    private final JdbcTemplate jdbc;

    Payments(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(key = "#notice.paymentNo", content = "#notice.amount")
    @Transactional
    public void book(PaymentNotice notice) {
        jdbc.update("INSERT INTO payments VALUES (?, ?)", notice.paymentNo(), notice.amount());
    }
}
