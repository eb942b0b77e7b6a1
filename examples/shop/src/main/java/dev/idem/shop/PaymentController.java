package dev.idem.shop;

import dev.idem.Attempt;
import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Positive;
import jakarta.validation.constraints.Size;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** A remote charge, which no transaction of ours can take back. */
@RestController
class PaymentController {

    record Payment(
            @NotBlank String orderNo,
            @Positive long amount,
            @Nullable @Size(max = 32) String card) {}

    private final Orders orders;
    private final Payments payments;
    private final CardGateway gateway;

    PaymentController(Orders orders, Payments payments, CardGateway gateway) {
        this.orders = orders;
        this.payments = payments;
        this.gateway = gateway;
    }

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

    /** The buyer's page asks this while it waits, and may learn of the payment before the gateway's callback comes. */
    @PostMapping("/orders/{id}/poll")
    Order poll(@RequestHeader(Shop.USER) String user, @PathVariable long id) {
        String orderNo = orders.get(user, id).orderNo();
        if (gateway.hasCharged(orderNo)) {
            payments.markPaid(orderNo, "poll");
        }
        return orders.get(user, id);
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
