package dev.idem.manual.recipes.payment;

import java.util.List;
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

    @ExceptionHandler
    ResponseEntity<String> rejected(ResponseStatusException rejection) {
        return ResponseEntity.status(rejection.getStatusCode()).body(rejection.getReason());
    }
}
