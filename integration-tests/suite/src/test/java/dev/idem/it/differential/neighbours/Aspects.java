package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The application's own aspects, outside and inside the transaction. */
public class Aspects extends Neighbour {

    @RestController
    public static class Handlers extends Aspects {}

    @PostMapping("/threeAspects")
    @Idempotent(key = KEY)
    @Advised.High
    @Advised.Low
    @Advised.Unordered
    @Transactional
    public Receipt threeAspects(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/threeAspectsWithoutTransaction")
    @Idempotent(key = KEY)
    @Advised.High
    @Advised.Low
    @Advised.Unordered
    @Has(Trait.NO_TRANSACTION)
    public Receipt threeAspectsWithoutTransaction(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/highAspectChangesResult")
    @Idempotent(key = KEY)
    @Advised.High(Advised.Action.CHANGES_RESULT)
    @Transactional
    public Receipt highAspectChangesResult(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/highAspectCatches")
    @Idempotent(key = KEY)
    @Advised.High(Advised.Action.CATCHES)
    @Transactional
    public Receipt highAspectCatches(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/highAspectRetries")
    @Idempotent(key = KEY)
    @Advised.High(Advised.Action.RETRIES)
    @Transactional
    public Receipt highAspectRetries(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/highAspectRefuses")
    @Idempotent(key = KEY)
    @Advised.High(Advised.Action.REFUSES_FIRST_CALL)
    @Transactional
    public Receipt highAspectRefuses(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/highAspectBeginsTransaction")
    @Idempotent(key = KEY)
    @Advised.High(Advised.Action.BEGINS_TRANSACTION)
    @Has(Trait.OUTER_TRANSACTION)
    public Receipt highAspectBeginsTransaction(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/lowAspectChangesResult")
    @Idempotent(key = KEY)
    @Advised.Low(Advised.Action.CHANGES_RESULT)
    @Transactional
    public Receipt lowAspectChangesResult(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/lowAspectCatches")
    @Idempotent(key = KEY)
    @Advised.Low(Advised.Action.CATCHES)
    @Transactional
    public Receipt lowAspectCatches(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/lowAspectThrowsAfterwards")
    @Idempotent(key = KEY)
    @Advised.Low(Advised.Action.THROWS_AFTERWARDS)
    @Transactional
    public Receipt lowAspectThrowsAfterwards(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/unorderedAspectChangesResult")
    @Idempotent(key = KEY)
    @Advised.Unordered(Advised.Action.CHANGES_RESULT)
    @Transactional
    public Receipt unorderedAspectChangesResult(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/unorderedAspectCatches")
    @Idempotent(key = KEY)
    @Advised.Unordered(Advised.Action.CATCHES)
    @Transactional
    public Receipt unorderedAspectCatches(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/unorderedAspectThrowsAfterwards")
    @Idempotent(key = KEY)
    @Advised.Unordered(Advised.Action.THROWS_AFTERWARDS)
    @Transactional
    public Receipt unorderedAspectThrowsAfterwards(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
