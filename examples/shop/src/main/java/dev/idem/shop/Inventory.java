package dev.idem.shop;

import dev.idem.spring.Idempotent;
import java.util.Optional;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

/** Raises the stock once for each delivery note, however often its message comes. */
@Component
class Inventory {

    private final JdbcClient jdbc;

    Inventory(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @JmsListener(destination = "restock")
    @Idempotent(key = "#note", recover = "booked")
    @Transactional
    void restock(String note, @Header String sku, @Header int units) {
        jdbc.sql("INSERT INTO restock VALUES (?)").param(note).update();
        jdbc.sql("UPDATE stock SET units = units + ? WHERE sku = ?")
                .params(units, sku)
                .update();
    }

    /** Needed only when the records are in Redis, where they cannot commit with the stock. */
    Optional<String> booked(String note, String sku, int units) {
        return jdbc.sql("SELECT id FROM restock WHERE id = ?")
                .param(note)
                .query(String.class)
                .optional();
    }
}
