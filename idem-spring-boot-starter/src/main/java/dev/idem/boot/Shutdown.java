package dev.idem.boot;

import dev.idem.engine.Engine;
import java.lang.System.Logger.Level;
import java.time.Duration;
import org.springframework.context.SmartLifecycle;

/** Lets running attempts store their results: after web servers and listeners have stopped, and before Redis does. */
final class Shutdown implements SmartLifecycle {

    private final Engine engine;
    private final Stores stores;
    private final Duration timeout;
    private volatile boolean running;

    Shutdown(Engine engine, Stores stores, Duration timeout) {
        this.engine = engine;
        this.stores = stores;
        this.timeout = timeout;
    }

    @Override
    public int getPhase() {
        return 1;
    }

    @Override
    public void start() {
        running = true;
    }

    @Override
    public void stop() {
        running = false;
        try {
            if (!engine.drain(timeout)) {
                System.getLogger(Shutdown.class.getName())
                        .log(
                                Level.WARNING,
                                "Some attempts did not end within idem.shutdown-timeout, and may be left in doubt");
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        stores.disconnect();
    }

    @Override
    public boolean isRunning() {
        return running;
    }
}
