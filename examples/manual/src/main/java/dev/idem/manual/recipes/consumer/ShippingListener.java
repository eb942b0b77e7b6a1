package dev.idem.manual.recipes.consumer;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class ShippingListener {

    private final JdbcClient jdbc;

    public ShippingListener(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @KafkaListener(topics = "paid-orders", groupId = "shipping")
    @Idempotent(key = "#orderNo", ttl = "30d")
    @Transactional
    public void ship(String orderNo) {
        jdbc.sql("INSERT INTO shipment VALUES (?)").param(orderNo).update();
    }
}
