package dev.idem.internal;

import static dev.idem.SetupException.Kind.OUTBOX_SETUP;

import dev.idem.SetupException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.outbox.Dispatcher;
import dev.idem.internal.steps.Resumer;
import dev.idem.spi.Background;
import dev.idem.store.Store;
import java.time.Duration;

/** Gives an adapter's methods to the {@link Resumer} and the {@link Dispatcher}, and starts and stops both. */
record DefaultBackground(ClaimContext context, Resumer resumer, Dispatcher dispatcher) implements Background {

    @Override
    public void expectSteps(Store store) {
        resumer.expect(context, store);
    }

    @Override
    public void resumeWith(String operation, Resumable resumable) {
        resumer.expect(context, context.settings().store());
        resumer.add(operation, resumable);
    }

    @Override
    public void handleWith(String name, Handler handler) {
        try {
            dispatcher.add(context, name, handler);
        } catch (IllegalArgumentException e) {
            throw new SetupException(OUTBOX_SETUP, e.getMessage() + ".", "Give the handler another name.", e);
        }
    }

    @Override
    public Store outboxStore() {
        return dispatcher.store();
    }

    @Override
    public void start() {
        resumer.start();
        dispatcher.start();
    }

    @Override
    public boolean stop(Duration limit) throws InterruptedException {
        resumer.stop();
        dispatcher.stop();
        return context.scheduler().await(limit, () -> resumer.isIdle() && dispatcher.isIdle());
    }
}
