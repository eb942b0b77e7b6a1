package dev.idem.manual.dubbo;

import dev.idem.spring.Idempotent;
import org.apache.dubbo.config.annotation.DubboService;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

@DubboService
public class StockService implements Stock {

    private final JdbcTemplate database;

    public StockService(JdbcTemplate database) {
        this.database = database;
    }

    @Override
    @Idempotent(anonymous = true)
    @Transactional
    public int reserve(String sku, int quantity) {
        database.update("insert into reservations (sku, quantity) values (?, ?)", sku, quantity);
        return database.queryForObject("select sum(quantity) from reservations where sku = ?", Integer.class, sku);
    }
}
