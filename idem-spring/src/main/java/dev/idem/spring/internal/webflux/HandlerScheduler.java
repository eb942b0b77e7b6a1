package dev.idem.spring.internal.webflux;

import dev.idem.spi.Engine;
import dev.idem.spring.internal.reactor.Monos;
import reactor.core.CoreSubscriber;
import reactor.core.Disposable;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * Calls a handler that returns no Mono on a thread that may block. Its advice has no context to look into, so this finds
 * the request in that of the task's subscriber.
 */
record HandlerScheduler(Engine engine) implements Scheduler {

    @Override
    public Disposable schedule(Runnable task) {
        CoreSubscriber<?> subscriber = ReactiveRequests.subscriberOf(task);
        if (subscriber == null) {
            throw new IllegalStateException(
                    "Idem does not know this version of Reactor. Let the handler return a Mono.");
        }
        GuardedReactiveExchange guardedExchange = subscriber.currentContext().get(GuardedReactiveExchange.class);
        Monos.execute(engine, Schedulers.onSchedule(() -> guardedExchange.serve(task, subscriber.currentContext())));
        // Work that has begun is never interrupted.
        return () -> {};
    }

    /** Spring asks for one to subscribe on, which needs no other thread. */
    @Override
    public Worker createWorker() {
        return Schedulers.immediate().createWorker();
    }
}
