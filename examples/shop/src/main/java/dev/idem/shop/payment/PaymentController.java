package dev.idem.shop.payment;

import dev.idem.shop.Order;
import dev.idem.shop.Orders;
import dev.idem.shop.Shop;
import jakarta.validation.Valid;
import java.util.List;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** The buyer's side of a payment. The guard is on the {@link Cashier}, since only a service can be resumed with no request. */
@RestController
class PaymentController {
    private final Orders orders;
    private final Payments payments;
    private final Cashier cashier;
    private final CardGateway gateway;
    private final Receipts receipts;

    PaymentController(Orders orders, Payments payments, Cashier cashier, CardGateway gateway, Receipts receipts) {
        this.orders = orders;
        this.payments = payments;
        this.cashier = cashier;
        this.gateway = gateway;
        this.receipts = receipts;
    }

    @PostMapping("/payments")
    @ResponseStatus(HttpStatus.CREATED)
    CardGateway.Charge pay(@RequestHeader(Shop.USER) String user, @Valid @RequestBody Payment payment) {
        return cashier.pay(payments.paymentNo(payment.orderNo()), user, payment);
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

    @GetMapping("/receipts")
    List<Receipts.Receipt> receipts(@RequestHeader(Shop.USER) String user) {
        return receipts.of(user);
    }

    @ExceptionHandler
    ProblemDetail declined(CardGateway.Declined declined) {
        return ProblemDetail.forStatusAndDetail(HttpStatus.PAYMENT_REQUIRED, declined.getMessage());
    }
}
