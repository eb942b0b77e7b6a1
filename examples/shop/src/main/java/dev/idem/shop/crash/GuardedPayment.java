package dev.idem.shop.crash;

import static dev.idem.spring.Idempotent.Effects.STEPS;

import dev.idem.Steps;
import dev.idem.spring.Idempotent;

/** A payment in three steps, which Idem finishes after a crash. */
class GuardedPayment {
    private final Books books;
    private final KillPoint killPoint;

    GuardedPayment(Books books, KillPoint killPoint) {
        this.books = books;
        this.killPoint = killPoint;
    }

    @Idempotent(name = "pay", key = "#orderNo", effects = STEPS, resumeWithin = "1h")
    public void pay(String orderNo) {
        Steps steps = Steps.current();
        steps.transaction("reserve", () -> books.reserve(orderNo));
        steps.remote("charge", key -> books.charge(key, orderNo));
        killPoint.reach();
        steps.transaction("paid", () -> books.markPaid(orderNo));
    }
}
