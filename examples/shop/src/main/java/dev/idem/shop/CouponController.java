package dev.idem.shop;

import dev.idem.spring.Idempotent;
import java.util.Optional;
import java.util.UUID;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** One coupon for each user and campaign, for ever. */
@RestController
class CouponController {

    record Coupon(String campaign, String code) {}

    private final JdbcClient jdbc;

    CouponController(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @PostMapping("/coupons/{campaign:[a-z0-9-]{1,64}}")
    @Idempotent(name = "claim-coupon", key = "{#caller, #campaign}", ttl = "forever", recover = "claimed")
    @Transactional
    @ResponseStatus(HttpStatus.CREATED)
    Coupon claim(@RequestHeader(Shop.USER) String user, @PathVariable String campaign) {
        Coupon coupon = new Coupon(campaign, UUID.randomUUID().toString());
        jdbc.sql("INSERT INTO coupon VALUES (?, ?, ?)")
                .params(user, campaign, coupon.code())
                .update();
        return coupon;
    }

    Optional<Coupon> claimed(String user, String campaign) {
        return jdbc.sql("SELECT * FROM coupon WHERE customer = ? AND campaign = ?")
                .params(user, campaign)
                .query(Coupon.class)
                .optional();
    }
}
