package dev.idem.manual.jobs;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

@Component
public class StockReport {
    private final JdbcTemplate jdbc;

    public StockReport(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Scheduled(cron = "0 */15 * * * *")
    @Idempotent(name = "stock-report")
    @DistributedLock(name = "stock-report", key = "'all'")
    public void writeStockReport() {
        jdbc.update("INSERT INTO stock_report (total_units) SELECT SUM(units) FROM stock");
    }
}
