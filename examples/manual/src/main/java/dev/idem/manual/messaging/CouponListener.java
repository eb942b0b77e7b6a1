package dev.idem.manual.messaging;

import dev.idem.spring.Idempotent;
import java.util.UUID;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class CouponListener {
    private final JdbcTemplate jdbc;

    public CouponListener(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @RabbitListener(queues = "coupon-requests")
    @Idempotent(key = "#orderNo")
    @Transactional
    public String issueCoupon(String orderNo) {
        String code = UUID.randomUUID().toString();
        jdbc.update("INSERT INTO coupon (code, order_no) VALUES (?, ?)", code, orderNo);
        return code;
    }
}
