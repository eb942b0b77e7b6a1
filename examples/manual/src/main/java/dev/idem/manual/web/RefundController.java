package dev.idem.manual.web;

import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class RefundController {

    private final Refunds refunds;

    public RefundController(Refunds refunds) {
        this.refunds = refunds;
    }

    @PostMapping("/orders/{orderNo}/refunds")
    public Refunds.Refund refund(@PathVariable String orderNo, @RequestParam int cents) {
        return refunds.refund(orderNo, cents);
    }
}
