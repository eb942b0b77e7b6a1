package dev.idem.manual.reference;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Shows that a rollback releases the key. */
@Service
class Stock {

    private final JdbcTemplate jdbc;

    Stock(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(key = "#orderNo")
    @Transactional
    public void reserve(String orderNo, String sku) {
        jdbc.update("INSERT INTO reservations VALUES (?, ?)", orderNo, sku);
        if (jdbc.update("UPDATE stock SET units = units - 1 WHERE sku = ? AND units > 0", sku) == 0) {
            throw new IllegalStateException(sku + " is sold out");
        }
    }
}
