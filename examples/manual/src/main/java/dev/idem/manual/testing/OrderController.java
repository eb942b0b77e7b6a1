package dev.idem.manual.testing;

import dev.idem.spring.Idempotent;
import java.security.Principal;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class OrderController {
    private final JdbcTemplate jdbc;

    public OrderController(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/orders")
    @Idempotent
    @Transactional
    public void create(Principal user, @RequestParam("sku") String sku) {
        jdbc.update("INSERT INTO orders (customer, sku) VALUES (?, ?)", user.getName(), sku);
    }
}
