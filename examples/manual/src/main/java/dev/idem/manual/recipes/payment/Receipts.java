package dev.idem.manual.recipes.payment;

import dev.idem.spring.OutboxHandler;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Receipts {

    public record Receipt(String customer, String orderNo, String chargeId, long cents) {}

    private final JdbcClient jdbc;

    public Receipts(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @OutboxHandler("receipt")
    @Transactional
    public void send(Receipt receipt) {
        jdbc.sql("INSERT INTO receipt VALUES (:customer, :orderNo, :chargeId, :cents)")
                .paramSource(receipt)
                .update();
    }

    public List<Receipt> of(String customer) {
        return jdbc.sql("SELECT * FROM receipt WHERE customer = ? ORDER BY order_no")
                .param(customer)
                .query(Receipt.class)
                .list();
    }
}
