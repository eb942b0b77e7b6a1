package dev.idem.manual.reference;

import dev.idem.Outbox;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import java.time.LocalDate;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Work that has no request. Each merchant is a tenant. */
@Service
class Payouts {

    private final JdbcTemplate jdbc;
    private final Outbox outbox;

    Payouts(JdbcTemplate jdbc, Outbox outbox) {
        this.jdbc = jdbc;
        this.outbox = outbox;
    }

    @Idempotent(key = "#day", tenant = "#merchant")
    @Transactional
    public void payOut(String merchant, LocalDate day) {
        jdbc.update("INSERT INTO payouts VALUES (?, ?)", merchant, day);
    }

    @Idempotent(key = "#day")
    @Transactional
    public void sendStatement(LocalDate day) {
        outbox.add("statement", day);
    }

    @OutboxHandler("statement")
    @Transactional
    public void writeStatement(LocalDate day) {
        jdbc.update("INSERT INTO statements VALUES (?, ?)", TenantConfiguration.CURRENT_TENANT.get(), day);
    }
}
