package dev.idem.manual.stream;

import dev.idem.spring.Idempotent;
import java.util.function.Consumer;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class IssueInvoice implements Consumer<PaidOrder> {

    private final JdbcTemplate jdbc;

    public IssueInvoice(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Override
    @Idempotent(key = "#order.orderNo")
    @Transactional
    public void accept(PaidOrder order) {
        jdbc.update("INSERT INTO invoice (order_no, cents) VALUES (?, ?)", order.orderNo(), order.cents());
    }
}
