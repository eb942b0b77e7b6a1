package dev.idem.manual.messaging;

import dev.idem.spring.Idempotent;
import java.util.List;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
public class RedemptionListener {
    private final JdbcTemplate jdbc;

    public RedemptionListener(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @KafkaListener(topics = "redeemed-coupons", groupId = "coupons", batch = "true")
    @Idempotent(key = "#item.code")
    @Transactional
    public void redeem(List<Coupon> coupons, @Header(KafkaHeaders.RECEIVED_KEY) List<String> customers) {
        for (int i = 0; i < coupons.size(); i++) {
            String code = coupons.get(i).code();
            jdbc.update("INSERT INTO redemption (code, customer) VALUES (?, ?)", code, customers.get(i));
        }
    }
}
