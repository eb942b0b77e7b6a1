package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The commonest layouts, with no advice but Spring's transactions. */
public class Basics extends Neighbour {

    @RestController
    public static class Handlers extends Basics {}

    @PostMapping("/transactional")
    @Idempotent(key = KEY)
    @Transactional
    public Receipt transactional(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/noTransaction")
    @Idempotent(key = KEY)
    @Has(Trait.NO_TRANSACTION)
    public Receipt noTransaction(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/overTransactionalService")
    @Idempotent(key = KEY)
    @Has(Trait.NO_TRANSACTION)
    public Receipt overTransactionalService(@RequestBody Order order) {
        return inner.joining(() -> work.run(order));
    }

    @PostMapping("/templateInMethod")
    @Idempotent(key = KEY)
    @Has(Trait.NO_TRANSACTION)
    public Receipt templateInMethod(@RequestBody Order order) {
        return inner.inTemplate(() -> work.run(order));
    }

    @PostMapping("/effectsInTransactions")
    @Idempotent(key = KEY, effects = Idempotent.Effects.TRANSACTIONS)
    @Has(Trait.EFFECTS_IN_TRANSACTIONS)
    public Receipt effectsInTransactions(@RequestBody Order order) {
        return inner.joining(() -> work.run(order));
    }
}
