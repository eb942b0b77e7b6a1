package dev.idem.shop;

import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** A token in front of a business key: the first stops a double click, the second a resubmit with a new token. */
@RestController
class CheckoutController {

    private final Checkout checkout;

    CheckoutController(Checkout checkout) {
        this.checkout = checkout;
    }

    @PostMapping("/checkout")
    @Idempotent(from = Idempotent.From.TOKEN)
    @ResponseStatus(HttpStatus.CREATED)
    Order checkOut(@RequestHeader(Shop.USER) String user, @Valid @RequestBody Checkout.Cart cart) {
        return checkout.place(user, cart);
    }

    @ExceptionHandler(DuplicateKeyException.class)
    ProblemDetail taken() {
        return ProblemDetail.forStatusAndDetail(HttpStatus.CONFLICT, "Another order has that number");
    }
}
