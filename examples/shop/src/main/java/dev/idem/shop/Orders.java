package dev.idem.shop;

import dev.idem.jdbc.Move;
import dev.idem.jdbc.Transitions;
import java.util.List;
import java.util.Optional;
import javax.sql.DataSource;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Repository;
import org.springframework.web.server.ResponseStatusException;

/** The orders and the stock. Its writes belong in the caller's transaction. */
@Repository
public class Orders {

    private final JdbcClient jdbc;
    private final Transitions<Order.Status> statuses;

    Orders(JdbcClient jdbc, DataSource dataSource) {
        this.jdbc = jdbc;
        this.statuses = Transitions.of(dataSource, "orders", "id", "status", Order.Status.class)
                .allow(Order.Status.CREATED, Order.Status.PAYING)
                .allow(Order.Status.PAYING, Order.Status.CREATED)
                .allow(Order.Status.PAYING, Order.Status.PAID)
                .allow(Order.Status.CREATED, Order.Status.PAID)
                .allow(Order.Status.CREATED, Order.Status.CANCELLED)
                .allow(Order.Status.PAID, Order.Status.SHIPPED);
    }

    Order place(String customer, String orderNo, String sku, int quantity) {
        jdbc.sql("INSERT INTO orders (order_no, customer, sku, quantity, status) VALUES (?, ?, ?, ?, 'CREATED')")
                .params(orderNo, customer, sku, quantity)
                .update();
        int taken = jdbc.sql("UPDATE stock SET units = units - ? WHERE sku = ? AND units >= ?")
                .params(quantity, sku, quantity)
                .update();
        if (taken == 0) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "That many are not in stock");
        }
        return byNumber(customer, orderNo).orElseThrow();
    }

    /** Checks that the order is payable, and keeps it so until its card is charged or declined. */
    public Order reserve(String customer, String orderNo) {
        return byNumber(customer, orderNo)
                .filter(order -> move(order, Order.Status.PAYING).applied())
                .orElseThrow(() ->
                        new ResponseStatusException(HttpStatus.NOT_FOUND, "You have no open order with that number"));
    }

    public Move<Order.Status> move(Order order, Order.Status to) {
        Move<Order.Status> move = statuses.move(order.id(), to);
        if (move.applied() && to == Order.Status.CANCELLED) {
            jdbc.sql("UPDATE stock SET units = units + ? WHERE sku = ?")
                    .params(order.quantity(), order.sku())
                    .update();
        }
        return move;
    }

    List<Order> of(String customer) {
        return jdbc.sql("SELECT * FROM orders WHERE customer = ? ORDER BY id")
                .param(customer)
                .query(Order.class)
                .list();
    }

    public Order get(String customer, long id) {
        return jdbc.sql("SELECT * FROM orders WHERE customer = ? AND id = ?")
                .params(customer, id)
                .query(Order.class)
                .optional()
                .orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND, "You have no such order"));
    }

    public Optional<Order> byNumber(String customer, String orderNo) {
        return jdbc.sql("SELECT * FROM orders WHERE customer = ? AND order_no = ?")
                .params(customer, orderNo)
                .query(Order.class)
                .optional();
    }

    public Order ofAnyCustomer(String orderNo) {
        return jdbc.sql("SELECT * FROM orders WHERE order_no = ?")
                .param(orderNo)
                .query(Order.class)
                .optional()
                .orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND, "No order has that number"));
    }

    Optional<Integer> inStock(String sku) {
        return jdbc.sql("SELECT units FROM stock WHERE sku = ?")
                .param(sku)
                .query(Integer.class)
                .optional();
    }
}
