package dev.idem.shop;

import dev.idem.spring.Idempotent;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Positive;
import jakarta.validation.constraints.Size;
import java.util.Optional;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Orders whose number the client chooses. The unique index on it is the last line of defence. */
@Service
class Checkout {

    record Cart(
            @NotBlank @Size(max = 64) String orderNo,
            @NotBlank @Size(max = 32) String sku,
            @Positive int quantity) {}

    private final Orders orders;

    Checkout(Orders orders) {
        this.orders = orders;
    }

    @Audited("ordered")
    @Idempotent(key = "#cart.orderNo", recover = "existing")
    @Transactional
    Order place(String user, Cart cart) {
        return orders.place(user, cart.orderNo(), cart.sku(), cart.quantity());
    }

    Optional<Order> existing(String user, Cart cart) {
        return orders.byNumber(user, cart.orderNo())
                .filter(order -> order.sku().equals(cart.sku()) && order.quantity() == cart.quantity());
    }
}
