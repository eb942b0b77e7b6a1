package dev.idem.manual.recipes.callback;

import java.security.GeneralSecurityException;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class CallbackController {

    private static final Logger LOG = LoggerFactory.getLogger(CallbackController.class);

    private final GatewaySignatures signatures;
    private final Bookings bookings;

    public CallbackController(GatewaySignatures signatures, Bookings bookings) {
        this.signatures = signatures;
        this.bookings = bookings;
    }

    @PostMapping("/payments/callback")
    ResponseEntity<String> receive(@RequestParam Map<String, String> notice) throws GeneralSecurityException {
        if (!signatures.isValid(notice)) {
            return ResponseEntity.status(403).body("wrong signature");
        }
        if ("PAID".equals(notice.get("status"))) {
            String orderNo = notice.getOrDefault("orderNo", "");
            long cents = Long.parseLong(notice.get("cents"));
            if (!bookings.hasOrder(orderNo, cents)) {
                LOG.error("The gateway reports {} cents for {}, which matches no order", cents, orderNo);
                return ResponseEntity.status(409).body("wrong order or amount");
            }
            bookings.markPaid(orderNo, cents, "callback");
        }
        return ResponseEntity.ok("success");
    }

    /** This is only for trying the recipe, since it shows every booking to anyone. */
    @GetMapping("/bookings")
    List<Bookings.Booking> bookings() {
        return bookings.all();
    }
}
