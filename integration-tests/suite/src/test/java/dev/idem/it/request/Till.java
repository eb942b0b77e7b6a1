package dev.idem.it.request;

import static dev.idem.spring.Idempotent.From.HEADER;
import static dev.idem.spring.Idempotent.From.TOKEN;

import dev.idem.Steps;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Effects.Done;
import dev.idem.it.rig.Stub;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.springframework.retry.annotation.Backoff;
import org.springframework.retry.annotation.Retryable;
import org.springframework.transaction.annotation.Transactional;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Services that take their request's key or token. Each run writes one row for its stub. */
class Till {

    private final Effects effects;

    Till(Effects effects) {
        this.effects = effects;
    }

    @Idempotent(from = HEADER)
    @Transactional
    Done pay(String stubId, int amount) throws Exception {
        return Events.work(effects, stubId);
    }

    @Transactional
    Done unguarded(String stubId, int amount) throws Exception {
        return Events.work(effects, stubId);
    }

    @Idempotent(from = TOKEN)
    @Transactional
    Done spend(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(from = TOKEN, onDuplicate = Idempotent.OnDuplicate.REPLAY)
    @Transactional
    Done reserve(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(from = TOKEN, onDuplicate = Idempotent.OnDuplicate.REPLAY)
    @Transactional
    Done ship(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(from = HEADER)
    Done withoutTransaction(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(name = "charge", from = HEADER, effects = Idempotent.Effects.STEPS, resumeWithin = "1h")
    int charge(String stubId) throws Exception {
        return Steps.current().remote("gateway", Integer.class, key -> Stub.run(stubId));
    }

    @Idempotent(from = HEADER, recover = "found")
    Done recovering(String stubId) throws Exception {
        return effects.make(stubId);
    }

    Optional<Done> found(String stubId) {
        return Optional.of(new Done(0, "recovered"));
    }

    @Idempotent(from = HEADER)
    @Retryable(retryFor = IllegalStateException.class, backoff = @Backoff(1))
    @Transactional
    Done retrying(String stubId) throws Exception {
        return effects.make(stubId);
    }

    /** Its first run reports a failure in its result. */
    @Idempotent(from = HEADER, unless = "#result.run() == 1")
    @Transactional
    Done declinedOnce(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(from = HEADER, required = false)
    Done optional(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(from = HEADER, retryOn = IllegalStateException.class)
    Mono<Done> later(String stubId) {
        return Mono.fromCallable(() -> effects.make(stubId)).subscribeOn(Schedulers.boundedElastic());
    }

    @Idempotent(from = HEADER)
    Done retriedFromOutside(String stubId) throws Exception {
        return effects.make(stubId);
    }

    @Idempotent(from = HEADER, ignore = "inner")
    @Transactional
    Done order(String orderNo, Callable<Done> inner) throws Exception {
        return inner.call();
    }

    @Idempotent(from = HEADER, effects = Idempotent.Effects.STEPS, ignore = "each")
    List<Done> inTwoSteps(Callable<Done> each) throws Exception {
        Steps steps = Steps.current();
        return List.of(
                steps.transaction("deposit", Done.class, each::call),
                steps.transaction("rest", Done.class, each::call));
    }

    @Idempotent(from = TOKEN, ignore = "inner")
    Mono<Done> aroundLater(String stubId, Mono<Done> inner) {
        return inner;
    }

    @Idempotent(from = TOKEN, ignore = "inner")
    Done around(String stubId, Callable<Done> inner) throws Exception {
        return inner.call();
    }
}
