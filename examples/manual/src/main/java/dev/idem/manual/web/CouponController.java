package dev.idem.manual.web;

import dev.idem.spring.Idempotent;
import java.util.UUID;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class CouponController {

    private final JdbcTemplate jdbc;

    public CouponController(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/coupons/{coupon}/claim")
    @Idempotent(key = "#coupon", onDuplicate = Idempotent.OnDuplicate.REJECT, message = "{coupon.claimed}")
    @Transactional
    public void claim(@PathVariable String coupon) {
        jdbc.update("INSERT INTO coupon_claim VALUES (?, ?)", UUID.randomUUID().toString(), coupon);
    }
}
