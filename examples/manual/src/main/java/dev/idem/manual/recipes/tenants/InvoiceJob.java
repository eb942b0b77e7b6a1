package dev.idem.manual.recipes.tenants;

import dev.idem.Caller;
import dev.idem.Idem;
import java.time.YearMonth;
import java.time.ZoneOffset;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

@Component
@EnableScheduling
class InvoiceJob {

    private final Idem idem;
    private final Invoices invoices;
    private final JdbcClient jdbc;

    InvoiceJob(Idem idem, Invoices invoices, JdbcClient jdbc) {
        this.idem = idem;
        this.invoices = invoices;
        this.jdbc = jdbc;
    }

    @Scheduled(cron = "0 0 2 * * *", zone = "UTC")
    void invoiceLastMonth() {
        YearMonth month = YearMonth.now(ZoneOffset.UTC).minusMonths(1);
        for (String tenant :
                jdbc.sql("SELECT id FROM tenants").query(String.class).list()) {
            idem.runAs(new Caller("invoice-job", tenant), () -> invoices.issue(tenant, month));
        }
    }
}
