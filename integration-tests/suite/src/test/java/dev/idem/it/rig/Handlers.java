package dev.idem.it.rig;

import dev.idem.spring.Idempotent;
import java.net.URI;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** The endpoints that most tests call. Each writes one row, and they differ in their key and their transaction. */
@RestController
public class Handlers {

    private final Effects effects;

    Handlers(Effects effects) {
        this.effects = effects;
    }

    @PostMapping({"/own-transaction", "/own-transaction/{id}"})
    @Idempotent
    @Transactional
    ResponseEntity<Effects.Done> ownTransaction(@RequestBody Effects.Job job) throws Exception {
        Effects.Done done = effects.make(job.stubId());
        return ResponseEntity.created(URI.create("/effects/" + done.id())).body(done);
    }

    @PostMapping("/no-transaction")
    @Idempotent
    @ResponseStatus(HttpStatus.CREATED)
    Effects.Done noTransaction(@RequestBody Effects.Job job) throws Exception {
        return effects.make(job.stubId());
    }

    @PostMapping("/service-transaction")
    @Idempotent(effects = Idempotent.Effects.TRANSACTIONS)
    @ResponseStatus(HttpStatus.CREATED)
    Effects.Done serviceTransaction(@RequestBody Effects.Job job) throws Exception {
        return effects.makeInTransaction(job.stubId());
    }

    @PostMapping("/business-key")
    @Idempotent(key = "#job.stubId")
    @ResponseStatus(HttpStatus.CREATED)
    Effects.Done businessKey(@RequestBody Effects.Job job) throws Exception {
        return effects.make(job.stubId());
    }

    @PostMapping("/unguarded")
    @Transactional
    Effects.Done unguarded(@RequestBody Effects.Job job) throws Exception {
        return effects.make(job.stubId());
    }
}
