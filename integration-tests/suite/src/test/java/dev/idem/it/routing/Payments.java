package dev.idem.it.routing;

import dev.idem.it.rig.Effects;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;

/** Guarded methods that write wherever their caller's route leads. */
class Payments {

    private final Effects effects;

    Payments(Effects effects) {
        this.effects = effects;
    }

    @Idempotent(key = "#stubId", waitFor = "0s")
    @Transactional
    public Effects.Done inTransaction(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(key = "#stubId")
    @Transactional(propagation = Propagation.REQUIRES_NEW)
    public Effects.Done inNewTransaction(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(key = "#stubId", waitFor = "0s")
    public Effects.Done underLease(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(key = "#stubId")
    @Transactional
    public Effects.Done choosingItsRoute(String stubId, String route) throws Exception {
        return Route.on(route, () -> effects.make(stubId));
    }

    @Idempotent(from = Idempotent.From.HEADER)
    @Transactional
    public Effects.Done byRequest(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @DistributedLock(key = "#stubId")
    public Effects.Done locked(String stubId) throws Exception {
        return effects.make(stubId);
    }
}
