package dev.idem.it.differential.neighbours;

import com.baomidou.lock.annotation.Lock4j;
import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The locks of lock4j and Idem's own. A call that has Idem's lock to itself must run as if there were none. */
@Import(RecordedLockExecutor.class)
public class Locks extends Neighbour {

    @RestController
    public static class Handlers extends Locks {}

    @PostMapping("/lock4j")
    @Idempotent(key = KEY)
    @Lock4j(keys = KEY, executor = RecordedLockExecutor.class)
    @Transactional
    public Receipt lock4j(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/distributedLock")
    @Idempotent(key = KEY)
    @DistributedLock(key = KEY)
    @Transactional
    public Receipt distributedLock(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/distributedLockWithAspects")
    @Idempotent(key = KEY)
    @DistributedLock(key = KEY)
    @Advised.High
    @Advised.Low
    @Advised.Unordered
    @Transactional
    public Receipt distributedLockWithAspects(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/distributedLockAlone")
    @DistributedLock(key = KEY)
    @Advised.Low
    @Transactional
    @Has(Trait.NO_KEY)
    public Receipt distributedLockAlone(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
