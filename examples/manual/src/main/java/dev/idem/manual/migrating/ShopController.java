package dev.idem.manual.migrating;

import dev.idem.spring.Idempotent;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class ShopController {

    public record NewOrder(String sku, int quantity) {}

    public record Review(String sku, String text) {}

    private final JdbcTemplate jdbc;

    public ShopController(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/orders")
    @Idempotent(from = Idempotent.From.TOKEN)
    @Transactional
    public void order(@RequestBody NewOrder order) {
        jdbc.update("INSERT INTO orders VALUES (?, ?)", order.sku(), order.quantity());
    }

    @PostMapping("/reviews")
    @RepeatSubmit
    public void review(@RequestBody Review review) {
        jdbc.update("INSERT INTO review VALUES (?, ?)", review.sku(), review.text());
    }
}
