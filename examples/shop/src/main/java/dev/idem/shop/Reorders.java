package dev.idem.shop;

import java.util.UUID;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Orders again what a customer has ordered before. It knows nothing of Idem. */
@Service
class Reorders {

    private final Orders orders;

    Reorders(Orders orders) {
        this.orders = orders;
    }

    @Audited("reordered")
    @Transactional
    Order place(String user, long earlierId) {
        Order earlier = orders.get(user, earlierId);
        return orders.place(user, UUID.randomUUID().toString(), earlier.sku(), earlier.quantity());
    }
}
