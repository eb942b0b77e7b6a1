package dev.idem.shop.payment;

import dev.idem.spring.OutboxHandler;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Puts each receipt into its buyer's mailbox, which is a table here. */
@Service
class Receipts {

    record Receipt(String customer, String orderNo, long amount) {}

    private final JdbcClient jdbc;

    Receipts(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @OutboxHandler("receipt")
    @Transactional
    void send(Receipt receipt) {
        jdbc.sql("INSERT INTO mailbox (customer, order_no, amount) VALUES (?, ?, ?)")
                .params(receipt.customer(), receipt.orderNo(), receipt.amount())
                .update();
    }

    List<Receipt> of(String customer) {
        return jdbc.sql("SELECT * FROM mailbox WHERE customer = ? ORDER BY id")
                .param(customer)
                .query(Receipt.class)
                .list();
    }
}
