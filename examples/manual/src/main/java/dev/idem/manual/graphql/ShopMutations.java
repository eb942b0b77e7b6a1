package dev.idem.manual.graphql;

import dev.idem.spring.Idempotent;
import java.util.UUID;
import org.springframework.graphql.data.method.annotation.Argument;
import org.springframework.graphql.data.method.annotation.MutationMapping;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Controller;
import org.springframework.transaction.annotation.Transactional;

@Controller
public class ShopMutations {

    public record Refund(String id, int cents) {}

    private final JdbcTemplate jdbc;

    public ShopMutations(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @MutationMapping
    @Idempotent
    @Transactional
    public Refund refund(@Argument String orderNo, @Argument int cents) {
        Refund refund = new Refund(UUID.randomUUID().toString(), cents);
        jdbc.update("INSERT INTO refund VALUES (?, ?, ?)", refund.id(), orderNo, cents);
        return refund;
    }

    @MutationMapping
    @Idempotent(key = "#coupon", message = "This 10% coupon has been claimed.")
    @Transactional
    public String claimCoupon(@Argument String coupon) {
        String id = UUID.randomUUID().toString();
        jdbc.update("INSERT INTO coupon_claim VALUES (?, ?)", id, coupon);
        return id;
    }
}
