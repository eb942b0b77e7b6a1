package dev.idem.shop.payment;

import static dev.idem.spring.Idempotent.Effects.STEPS;

import dev.idem.Outbox;
import dev.idem.Steps;
import dev.idem.shop.Order;
import dev.idem.shop.Orders;
import dev.idem.shop.payment.CardGateway.Charge;
import dev.idem.shop.payment.CardGateway.Declined;
import dev.idem.shop.payment.Receipts.Receipt;
import dev.idem.spring.Idempotent;
import org.springframework.context.annotation.Profile;
import org.springframework.stereotype.Service;

/** The payment on the database store, where each transaction step commits together with Idem's note of it. */
@Service
@Profile("!redis")
class DatabaseCashier implements Cashier {
    private final Orders orders;
    private final Payments payments;
    private final CardGateway gateway;
    private final Outbox outbox;

    DatabaseCashier(Orders orders, Payments payments, CardGateway gateway, Outbox outbox) {
        this.orders = orders;
        this.payments = payments;
        this.gateway = gateway;
        this.outbox = outbox;
    }

    @Override
    @Idempotent(name = "pay", key = "#paymentNo", effects = STEPS, resumeWithin = "1h", keepOn = Declined.class)
    public Charge pay(String paymentNo, String user, Payment payment) {
        Steps steps = Steps.current();
        Order order = steps.transaction("reserve", Order.class, () -> orders.reserve(user, payment.orderNo()));
        try {
            Charge charge = steps.remote("charge", Charge.class, key -> gateway.charge(key, payment));
            steps.transaction("paid", () -> {
                orders.move(order, Order.Status.PAID);
                outbox.add("receipt", new Receipt(user, order.orderNo(), charge.amount()));
            });
            return charge;
        } catch (Declined declined) {
            steps.transaction("declined", () -> payments.reopen(order));
            throw declined;
        }
    }
}
