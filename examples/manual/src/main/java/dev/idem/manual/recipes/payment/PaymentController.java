package dev.idem.manual.recipes.payment;

import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
public class PaymentController {

    private static final Logger LOG = LoggerFactory.getLogger(PaymentController.class);

    private final Cashier cashier;
    private final Receipts receipts;

    public PaymentController(Cashier cashier, Receipts receipts) {
        this.cashier = cashier;
        this.receipts = receipts;
    }

    @PostMapping("/payments")
    ResponseEntity<CardGateway.Charge> pay(
            @RequestHeader("User-Id") String customer,
            @RequestParam String paymentNo,
            @RequestParam String orderNo,
            @RequestParam String card) {
        CardGateway.Charge charge = cashier.pay(customer, paymentNo, orderNo, card);
        return ResponseEntity.status(charge.succeeded() ? 201 : 402).body(charge);
    }

    @GetMapping("/receipts")
    List<Receipts.Receipt> receipts(@RequestHeader("User-Id") String customer) {
        return receipts.of(customer);
    }

    /** Without this, Spring MVC can take a broken database connection for a client that hung up, and answer 200. */
    @ExceptionHandler
    ResponseEntity<String> failed(RuntimeException failure) {
        if (failure instanceof ResponseStatusException rejected) {
            return ResponseEntity.status(rejected.getStatusCode()).body(rejected.getReason());
        }
        LOG.error("A payment request failed", failure);
        return ResponseEntity.status(500).body("The request failed. Send it again.");
    }
}
