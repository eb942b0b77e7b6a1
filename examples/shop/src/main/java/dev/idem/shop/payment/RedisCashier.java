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
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * The payment on the Redis store, which refuses transaction steps, since it cannot commit with the database. Each write is a
 * remote step here, and the database is a receiver that honours its key.
 */
@Service
@Profile("redis")
class RedisCashier implements Cashier {
    private final Orders orders;
    private final Payments payments;
    private final CardGateway gateway;
    private final Outbox outbox;
    private final JdbcClient jdbc;
    private final TransactionTemplate transactions;

    RedisCashier(
            Orders orders,
            Payments payments,
            CardGateway gateway,
            Outbox outbox,
            JdbcClient jdbc,
            TransactionTemplate transactions) {
        this.orders = orders;
        this.payments = payments;
        this.gateway = gateway;
        this.outbox = outbox;
        this.jdbc = jdbc;
        this.transactions = transactions;
    }

    @Override
    @Idempotent(name = "pay", key = "#paymentNo", effects = STEPS, resumeWithin = "1h", keepOn = Declined.class)
    public Charge pay(String paymentNo, String user, Payment payment) {
        write("reserve", () -> orders.reserve(user, payment.orderNo()));
        try {
            Charge charge = Steps.current().remote("charge", Charge.class, key -> gateway.charge(key, payment));
            write("paid", () -> {
                orders.move(orders.ofAnyCustomer(payment.orderNo()), Order.Status.PAID);
                outbox.add("receipt", new Receipt(user, payment.orderNo(), charge.amount()));
            });
            return charge;
        } catch (Declined declined) {
            write("declined", () -> payments.reopen(orders.ofAnyCustomer(payment.orderNo())));
            throw declined;
        }
    }

    private void write(String step, Runnable writes) {
        Steps.current().remote(step, key -> commitOnce(key, writes));
    }

    private void commitOnce(String key, Runnable writes) {
        transactions.executeWithoutResult(status -> {
            if (insertIfNew(key)) {
                writes.run();
            }
        });
    }

    private boolean insertIfNew(String key) {
        return jdbc.sql(
                                "INSERT INTO finished_step SELECT ? WHERE NOT EXISTS (SELECT 1 FROM finished_step WHERE step_key = ?)")
                        .params(key, key)
                        .update()
                == 1;
    }
}
