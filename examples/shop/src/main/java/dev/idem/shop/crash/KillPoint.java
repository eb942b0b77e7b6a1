package dev.idem.shop.crash;

import java.util.concurrent.Semaphore;

/** Holds the first server's payments between their second and third steps, so that the kill always comes at that point. */
class KillPoint {
    private final Semaphore arrivals = new Semaphore(0);
    private volatile boolean armed;

    void arm() {
        armed = true;
    }

    /** Never returns once the kill point is armed. */
    void reach() {
        if (armed) {
            arrivals.release();
            new Semaphore(0).acquireUninterruptibly();
        }
    }

    void awaitBothPayments() throws InterruptedException {
        arrivals.acquire(2);
    }
}
