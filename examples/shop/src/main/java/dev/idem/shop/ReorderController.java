package dev.idem.shop;

import dev.idem.spring.Idempotent;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** A controller over a transactional service. It has no other effect, so a failure before the commit frees its key. */
@RestController
class ReorderController {

    private final Reorders reorders;

    ReorderController(Reorders reorders) {
        this.reorders = reorders;
    }

    @PostMapping("/orders/{id}/reorder")
    @Idempotent(effects = Idempotent.Effects.TRANSACTIONS)
    @ResponseStatus(HttpStatus.CREATED)
    Order reorder(@RequestHeader(Shop.USER) String user, @PathVariable long id) {
        return reorders.place(user, id);
    }
}
