package dev.idem.it.outbox;

import dev.idem.Caller;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Effects.Job;
import dev.idem.it.rig.Stub;
import dev.idem.spring.CallerScope;
import dev.idem.spring.OutboxHandler;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;

/** Handlers that run the {@link Stub} that their payload names. The transactional ones also write a row. */
class Receivers {

    private final Effects effects;

    Receivers(Effects effects) {
        this.effects = effects;
    }

    @OutboxHandler("plain")
    void plain(Job job) throws Exception {
        Stub.run(job.stubId());
    }

    @OutboxHandler("transactional")
    @Transactional
    void transactional(Job job) throws Exception {
        effects.make(job.stubId());
    }

    @OutboxHandler("repeatable")
    @Transactional(isolation = Isolation.REPEATABLE_READ)
    void repeatable(Job job) throws Exception {
        effects.make(job.stubId());
    }

    @OutboxHandler("serializable")
    @Transactional(isolation = Isolation.SERIALIZABLE)
    void serializable(Job job) throws Exception {
        effects.make(job.stubId());
    }

    /** The application's own idea of who is calling. */
    static class Scope implements CallerScope {

        static final ThreadLocal<Caller> CALLER = new ThreadLocal<>();

        @Override
        public AutoCloseable enter(Caller caller) {
            CALLER.set(caller);
            return CALLER::remove;
        }
    }
}
