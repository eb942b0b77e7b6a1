package dev.idem.manual.recipes.tenants;

import dev.idem.spring.Idempotent;
import java.time.YearMonth;
import java.util.Objects;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.support.GeneratedKeyHolder;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
class Invoices {

    record Invoice(long id, String tenant, YearMonth month) {}

    private final JdbcClient jdbc;

    Invoices(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(name = "issue-invoice", key = "#month", shared = true, ttl = "forever")
    @Transactional
    public Invoice issue(String tenant, YearMonth month) {
        var keys = new GeneratedKeyHolder();
        jdbc.sql("INSERT INTO invoices (tenant, billing_month) VALUES (?, ?)")
                .params(tenant, month.toString())
                .update(keys, "id");
        return new Invoice(Objects.requireNonNull(keys.getKey()).longValue(), tenant, month);
    }
}
