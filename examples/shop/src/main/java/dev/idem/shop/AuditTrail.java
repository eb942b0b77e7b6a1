package dev.idem.shop;

import java.util.List;
import org.aspectj.lang.annotation.AfterReturning;
import org.aspectj.lang.annotation.Aspect;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * Notes what each customer did. An aspect with no order stands inside the transaction, so an entry commits with the order,
 * and a repeat makes none.
 */
@Aspect
@Component
class AuditTrail {

    private final JdbcClient jdbc;

    AuditTrail(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @AfterReturning("@annotation(audited) && args(customer, ..)")
    void note(Audited audited, String customer) {
        jdbc.sql("INSERT INTO audit_entry (customer, action) VALUES (?, ?)")
                .params(customer, audited.value())
                .update();
    }

    List<String> of(String customer) {
        return jdbc.sql("SELECT action FROM audit_entry WHERE customer = ? ORDER BY id")
                .param(customer)
                .query((row, number) -> row.getString("action"))
                .list();
    }
}
