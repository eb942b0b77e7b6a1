package dev.idem.shop;

import dev.idem.Attempt;
import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.Positive;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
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
            @Nullable String card) {}

    private final Orders orders;
    private final CardGateway gateway;

    PaymentController(Orders orders, CardGateway gateway) {
        this.orders = orders;
        this.gateway = gateway;
    }

    @PostMapping("/payments")
    @Idempotent(key = "#payment.orderNo", recover = "charged")
    @ResponseStatus(HttpStatus.CREATED)
    CardGateway.Charge pay(@RequestHeader(Shop.USER) String user, @Valid @RequestBody Payment payment) {
        Order order = payable(user, payment);
        return markPaid(
                order, gateway.charge(Attempt.current().derivedKey("charge"), payment.card(), payment.amount()));
    }

    Optional<CardGateway.Charge> charged(String user, Payment payment) {
        return gateway.find(Attempt.current().derivedKey("charge"))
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
