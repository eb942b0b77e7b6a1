package dev.idem.manual.web;

import dev.idem.spring.Idempotent;
import java.net.URI;
import java.util.UUID;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class OrderController {

    public record NewOrder(String sku, int quantity) {}

    public record Order(String id, String sku, int quantity) {}

    private final JdbcTemplate jdbc;

    public OrderController(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/orders")
    @Idempotent
    @Transactional
    public ResponseEntity<Order> create(@RequestBody NewOrder wanted) {
        Order order = new Order(UUID.randomUUID().toString(), wanted.sku(), wanted.quantity());
        jdbc.update("INSERT INTO orders VALUES (?, ?, ?)", order.id(), order.sku(), order.quantity());
        return ResponseEntity.created(URI.create("/orders/" + order.id())).body(order);
    }
}
