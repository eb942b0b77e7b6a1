package dev.idem.manual.messaging;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class RestockListener {
    private final JdbcTemplate jdbc;

    public RestockListener(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @JmsListener(destination = "restock")
    @Idempotent(key = "#headers['deliveryNo']")
    @Transactional
    public void restock(String sku, @Header("units") int units) {
        jdbc.update("UPDATE stock SET units = units + ? WHERE sku = ?", units, sku);
    }
}
