package dev.idem.manual.migrating;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Stock {

    private final JdbcTemplate jdbc;

    public Stock(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @DistributedLock(name = "stock", key = "#sku", waitFor = "3s")
    @Transactional
    public boolean reserve(String sku) {
        int left = jdbc.queryForList("SELECT quantity FROM stock WHERE sku = ?", Integer.class, sku)
                .get(0);
        if (left == 0) {
            return false;
        }
        jdbc.update("UPDATE stock SET quantity = ? WHERE sku = ?", left - 1, sku);
        return true;
    }

    @Scheduled(cron = "${stock-report.cron:0 */15 * * * *}")
    @Idempotent(name = "stock-report")
    @DistributedLock(name = "stock-report", key = "'all'")
    public void writeStockReport() {
        jdbc.update("INSERT INTO stock_report SELECT CURRENT_TIMESTAMP, SUM(quantity) FROM stock");
    }
}
