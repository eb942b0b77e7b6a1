package dev.idem.cloud;

import dev.idem.spring.Idempotent;
import java.util.function.Consumer;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class ShipOrder implements Consumer<Order> {

    private final JdbcTemplate jdbc;

    public ShipOrder(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Override
    @Idempotent(key = "#order.orderNo")
    @Transactional
    public void accept(Order order) {
        jdbc.update("insert into shipment (order_no) values (?)", order.orderNo());
    }
}
