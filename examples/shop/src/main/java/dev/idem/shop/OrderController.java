package dev.idem.shop;

import dev.idem.jdbc.Move;
import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Positive;
import jakarta.validation.constraints.Size;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
class OrderController {

    record NewOrder(
            @NotBlank @Size(max = 32) String sku, @Positive int quantity) {}

    record Moved(Order.Status status, boolean changed) {}

    private final Orders orders;

    OrderController(Orders orders) {
        this.orders = orders;
    }

    @Audited("ordered")
    @PostMapping("/orders")
    @Idempotent
    @Transactional
    ResponseEntity<Order> create(@RequestHeader(Shop.USER) String user, @Valid @RequestBody NewOrder wanted) {
        Order order = orders.place(user, UUID.randomUUID().toString(), wanted.sku(), wanted.quantity());
        return ResponseEntity.created(URI.create("/orders/" + order.id())).body(order);
    }

    /** The same without the guard, for the page to compare. */
    @Audited("ordered")
    @PostMapping("/unguarded/orders")
    @Transactional
    ResponseEntity<Order> createUnguarded(@RequestHeader(Shop.USER) String user, @Valid @RequestBody NewOrder wanted) {
        // A call through "this" passes no proxy, and so no guard.
        return create(user, wanted);
    }

    @GetMapping("/orders")
    List<Order> list(@RequestHeader(Shop.USER) String user) {
        return orders.of(user);
    }

    @GetMapping("/orders/{id}")
    Order get(@RequestHeader(Shop.USER) String user, @PathVariable long id) {
        return orders.get(user, id);
    }

    @GetMapping("/stock/{sku}")
    ResponseEntity<Map<String, Integer>> stock(@PathVariable String sku) {
        return ResponseEntity.of(orders.inStock(sku).map(units -> Map.of("units", units)));
    }

    /** A payment provider's callback. It is answered 200 even if it comes again or late, so that it stops coming. */
    @PostMapping("/orders/{id}/pay")
    @Transactional
    Moved pay(@RequestHeader(Shop.USER) String user, @PathVariable long id) {
        Order order = orders.get(user, id);
        return order.status() == Order.Status.SHIPPED
                ? new Moved(order.status(), false)
                : move(order, Order.Status.PAID);
    }

    @PostMapping("/orders/{id}/ship")
    @Transactional
    Moved ship(@RequestHeader(Shop.USER) String user, @PathVariable long id) {
        return move(orders.get(user, id), Order.Status.SHIPPED);
    }

    @PostMapping("/orders/{id}/cancel")
    @Transactional
    Moved cancel(@RequestHeader(Shop.USER) String user, @PathVariable long id) {
        return move(orders.get(user, id), Order.Status.CANCELLED);
    }

    private Moved move(Order order, Order.Status to) {
        Move<Order.Status> move = orders.move(order, to);
        if (move instanceof Move.NotAllowed<Order.Status> refused) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "The order is " + refused.current());
        }
        return new Moved(to, move.applied());
    }
}
