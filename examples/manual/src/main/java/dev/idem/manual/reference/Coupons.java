package dev.idem.manual.reference;

import dev.idem.spring.Idempotent;
import java.time.Instant;
import java.util.UUID;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Has a key of two parts, and a field that differs between retries. */
@Service
class Coupons {

    record Grant(String customer, String coupon, long discount, Instant sentAt) {}

    record Voucher(String code, long discount) {}

    private final JdbcTemplate jdbc;

    Coupons(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Idempotent(key = "{#grant.customer, #grant.coupon}", ignore = "sentAt")
    @Transactional
    public Voucher grant(Grant grant) {
        Voucher voucher = new Voucher(UUID.randomUUID().toString(), grant.discount());
        jdbc.update("INSERT INTO vouchers VALUES (?, ?, ?)", voucher.code(), grant.customer(), grant.discount());
        return voucher;
    }
}
