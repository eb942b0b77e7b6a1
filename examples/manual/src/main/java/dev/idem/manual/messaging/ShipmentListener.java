package dev.idem.manual.messaging;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class ShipmentListener {
    private final JdbcTemplate jdbc;

    public ShipmentListener(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @KafkaListener(topics = "paid-orders", groupId = "shipping")
    @Idempotent(key = "#order.orderNo")
    @Transactional
    public void ship(PaidOrder order) {
        jdbc.update("INSERT INTO shipment (order_no) VALUES (?)", order.orderNo());
    }
}
