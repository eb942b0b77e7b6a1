package dev.idem.manual.reference;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.Idempotent;
import java.util.UUID;
import org.springframework.jdbc.core.DataClassRowMapper;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Turns each cart into one order. */
@Service
class Orders {

    record Cart(String id, long amount) {}

    private final JdbcTemplate jdbc;

    Orders(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(key = "#cart.id")
    @Transactional
    public Order place(String customer, Cart cart) {
        Order order = new Order(UUID.randomUUID().toString(), cart.id(), customer, cart.amount());
        jdbc.update("INSERT INTO orders VALUES (?, ?, ?, ?)", order.id(), cart.id(), customer, cart.amount());
        return order;
    }

    public Order find(String customer, String cartId) {
        String sql = "SELECT * FROM orders WHERE customer = ? AND cart_id = ?";
        return requireNonNull(jdbc.queryForObject(sql, new DataClassRowMapper<>(Order.class), customer, cartId));
    }

    @Transactional
    public Order copy(Order earlier) {
        Order order = new Order(
                UUID.randomUUID().toString(), UUID.randomUUID().toString(), earlier.customer(), earlier.amount());
        jdbc.update(
                "INSERT INTO orders VALUES (?, ?, ?, ?)", order.id(), order.cartId(), order.customer(), order.amount());
        return order;
    }
}
