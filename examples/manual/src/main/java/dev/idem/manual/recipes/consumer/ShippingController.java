package dev.idem.manual.recipes.consumer;

import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class ShippingController {

    private final KafkaTemplate<String, String> kafka;
    private final JdbcClient jdbc;

    public ShippingController(KafkaTemplate<String, String> kafka, JdbcClient jdbc) {
        this.kafka = kafka;
        this.jdbc = jdbc;
    }

    @PostMapping("/paid-orders/{orderNo}")
    String publish(@PathVariable String orderNo) {
        kafka.send("paid-orders", orderNo, orderNo).join();
        return "sent " + orderNo + "\n";
    }

    @GetMapping("/shipments")
    List<String> shipments() {
        return jdbc.sql("SELECT order_no FROM shipment ORDER BY order_no")
                .query(String.class)
                .list();
    }
}
