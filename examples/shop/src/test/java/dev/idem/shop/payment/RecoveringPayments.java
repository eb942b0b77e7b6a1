package dev.idem.shop.payment;

import dev.idem.Attempt;
import dev.idem.shop.Order;
import dev.idem.shop.Orders;
import dev.idem.shop.Shop;
import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.context.annotation.Profile;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** A payment with {@code recover} and no steps, which only its client's repeat finishes. */
@RestController
@RequestMapping("/recovering")
@Profile("recovering")
class RecoveringPayments {

    /** Stands for a table of declined charges. */
    private static final class Declines {
        private final Map<String, String> ordersByKey = new ConcurrentHashMap<>();

        String chargeStep(String orderNo) {
            long declines =
                    ordersByKey.values().stream().filter(orderNo::equals).count();
            return declines == 0 ? "charge" : "charge " + (declines + 1);
        }

        /** Counts each key once, so that a stalled worker cannot move the step past a charge that is in doubt. */
        void noteDecline(String orderNo, String key) {
            ordersByKey.put(key, orderNo);
        }
    }

    private final Declines payments = new Declines();
    private final Orders orders;
    private final CardGateway gateway;

    RecoveringPayments(Orders orders, CardGateway gateway) {
        this.orders = orders;
        this.gateway = gateway;
    }

    @ExceptionHandler(CardGateway.Declined.class)
    @ResponseStatus(HttpStatus.PAYMENT_REQUIRED)
    void declined() {}

    @PostMapping("/payments")
    @Idempotent(key = "#payment.orderNo", recover = "charged", retryOn = CardGateway.Declined.class)
    @ResponseStatus(HttpStatus.CREATED)
    CardGateway.Charge pay(@RequestHeader(Shop.USER) String user, @Valid @RequestBody Payment payment) {
        Order order = payable(user, payment);
        String key = chargeKey(payment);
        try {
            return markPaid(order, gateway.charge(key, order.orderNo(), payment.card(), payment.amount()));
        } catch (CardGateway.Declined declined) {
            payments.noteDecline(order.orderNo(), key);
            throw declined;
        }
    }

    private String chargeKey(Payment payment) {
        return Attempt.current().derivedKey(payments.chargeStep(payment.orderNo()));
    }

    Optional<CardGateway.Charge> charged(String user, Payment payment) {
        return gateway.find(chargeKey(payment))
                .map(charge -> markPaid(orders.byNumber(user, payment.orderNo()).orElseThrow(), charge));
    }

    private Order payable(String user, Payment payment) {
        return orders.byNumber(user, payment.orderNo())
                .filter(order -> order.status() == Order.Status.CREATED)
                .orElseThrow(() ->
                        new ResponseStatusException(HttpStatus.NOT_FOUND, "You have no open order with that number"));
    }

    private CardGateway.Charge markPaid(Order order, CardGateway.Charge charge) {
        // If a cancellation won the race, a real shop would refund here.
        orders.move(order, Order.Status.PAID);
        return charge;
    }
}
