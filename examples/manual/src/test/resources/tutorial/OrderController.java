package dev.idem.manual.tutorial;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.support.GeneratedKeyHolder;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

@RestController
class OrderController {

    record NewOrder(String sku) {}

    record Order(long id, String sku) {}

    private static final Logger LOG = LoggerFactory.getLogger(OrderController.class);

    private final JdbcClient jdbc;

    OrderController(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/orders")
    @Transactional
    @ResponseStatus(HttpStatus.CREATED)
    Order create(
            @RequestHeader("User-Id") String customer,
            @RequestHeader(name = "Pause", defaultValue = "0") long seconds,
            @RequestBody NewOrder order)
            throws InterruptedException {
        var keys = new GeneratedKeyHolder();
        jdbc.sql("INSERT INTO orders (customer, sku) VALUES (?, ?)")
                .params(customer, order.sku())
                .update(keys, "id");
        long id = Objects.requireNonNull(keys.getKey()).longValue();
        LOG.info("Inserted order {}", id);
        // The pause gives you time to kill the process before the commit. A real shop has none.
        Thread.sleep(Duration.ofSeconds(seconds).toMillis());
        return new Order(id, order.sku());
    }

    @GetMapping("/orders")
    List<Order> list(@RequestHeader("User-Id") String customer) {
        return jdbc.sql("SELECT id, sku FROM orders WHERE customer = ? ORDER BY id")
                .param(customer)
                .query(Order.class)
                .list();
    }
}
