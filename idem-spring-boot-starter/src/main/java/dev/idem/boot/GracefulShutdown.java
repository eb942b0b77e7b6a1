package dev.idem.boot;

import dev.idem.internal.Admin;
import java.lang.System.Logger.Level;
import java.time.Duration;
import org.springframework.context.SmartLifecycle;

/** Lets running attempts store their results: after web servers and listeners have stopped, and before Redis does. */
final class GracefulShutdown implements SmartLifecycle {

    private final Admin admin;
    private final StoreFactory stores;
    private final Duration timeout;
    private volatile boolean running;

    GracefulShutdown(Admin admin, StoreFactory stores, Duration timeout) {
        this.admin = admin;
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
            if (!admin.drain(timeout)) {
                System.getLogger(GracefulShutdown.class.getName())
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
