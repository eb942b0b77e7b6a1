package dev.idem.manual.reference;

import dev.idem.spring.Idempotent;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestAttribute;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** A controller with no transaction of its own, whose only effects are in the transactions of a service. */
@RestController
class ReorderController {

    private final Orders orders;

    ReorderController(Orders orders) {
        this.orders = orders;
    }

    @PostMapping("/carts/{cartId}/reorder")
    @Idempotent(effects = Idempotent.Effects.TRANSACTIONS)
    @ResponseStatus(HttpStatus.CREATED)
    Order reorder(@RequestAttribute String userId, @PathVariable String cartId) {
        Order earlier = orders.find(userId, cartId);
        return orders.copy(earlier);
    }
}
