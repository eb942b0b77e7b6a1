package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Line;
import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.OutOfStockException;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The attributes of {@code @Transactional}, and other transactions inside the method's own. */
@Import(TransactionByName.class)
public class Transactions extends Neighbour {

    @RestController
    public static class Handlers extends Transactions {}

    @PostMapping("/rollbackFor")
    @Idempotent(key = KEY)
    @Transactional(rollbackFor = Exception.class)
    public Receipt rollbackFor(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/noRollbackFor")
    @Idempotent(key = KEY)
    @Transactional(noRollbackFor = OutOfStockException.class)
    public Receipt noRollbackFor(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/serializable")
    @Idempotent(key = KEY)
    @Transactional(isolation = Isolation.SERIALIZABLE, timeout = 30)
    public Receipt serializable(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/requiresNew")
    @Idempotent(key = KEY)
    @Transactional(propagation = Propagation.REQUIRES_NEW)
    public Receipt requiresNew(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/requiresNewInside")
    @Idempotent(key = KEY)
    @Transactional
    public Receipt requiresNewInside(@RequestBody Order order) throws IOException {
        inner.inNew(work::audit);
        return work.run(order);
    }

    @PostMapping("/notSupportedInside")
    @Idempotent(key = KEY)
    @Transactional
    public Receipt notSupportedInside(@RequestBody Order order) throws IOException {
        inner.inNone(work::audit);
        return work.run(order);
    }

    @PostMapping("/nestedInside")
    @Idempotent(key = KEY)
    @Transactional
    @Has(Trait.SAVEPOINTS)
    public Receipt nestedInside(@RequestBody Order order) throws IOException {
        inner.inNested(work::audit);
        return work.run(order);
    }

    /** Under JPA the result changes after the method has returned, since the flush raises its version. */
    @PostMapping("/returnsEntity")
    @Idempotent(key = KEY)
    @Transactional
    @Has(Trait.RESULT_CHANGES_AT_FLUSH)
    public Line returnsEntity(@RequestBody Order order) throws IOException {
        return work.runForLine(order);
    }

    @PostMapping("/returnsNothing")
    @Idempotent(key = KEY)
    @Transactional
    public void returnsNothing(@RequestBody Order order) throws IOException {
        work.run(order);
    }

    /** Its transaction comes from an advisor that matches method names, as in applications that began with XML. */
    @PostMapping("/transactionByName")
    @Idempotent(key = KEY)
    public Receipt transactionByName(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
