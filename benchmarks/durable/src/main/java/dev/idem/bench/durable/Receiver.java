package dev.idem.bench.durable;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicIntegerArray;

/** Stands for the gateway or the mail server. It costs next to nothing, and checks that each order of a turn arrives once. */
final class Receiver {

    private record Turn(long firstId, int textLength, AtomicIntegerArray arrivals, CountDownLatch missing) {}

    private volatile Turn turn = new Turn(0, 0, new AtomicIntegerArray(0), new CountDownLatch(0));

    void expect(long firstId, int count, int textLength) {
        turn = new Turn(firstId, textLength, new AtomicIntegerArray(count), new CountDownLatch(count));
    }

    /** Returns the id of a charge. */
    String receive(Work.Order order) {
        Turn current = turn;
        if (order.text().length() != current.textLength) {
            throw new IllegalArgumentException("The text of order " + order.id() + " has changed");
        }
        if (current.arrivals.incrementAndGet(Math.toIntExact(order.id() - current.firstId)) == 1) {
            current.missing.countDown();
        }
        return "charge-" + order.id();
    }

    long missing() {
        return turn.missing.getCount();
    }

    void awaitAll() throws InterruptedException {
        if (!turn.missing.await(60, TimeUnit.SECONDS)) {
            throw new IllegalStateException(missing() + " orders have not arrived");
        }
    }

    void requireEachOnce() {
        for (int i = 0; i < turn.arrivals.length(); i++) {
            if (turn.arrivals.get(i) != 1) {
                throw new IllegalStateException(
                        "Order " + (turn.firstId + i) + " has arrived " + turn.arrivals.get(i) + " times");
            }
        }
    }
}
