package dev.idem.manual.messaging;

import dev.idem.spring.Idempotent;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

@Component
@RocketMQMessageListener(topic = "paid-orders", consumerGroup = "bonus")
public class BonusListener implements RocketMQListener<PaidOrder> {
    private final JdbcTemplate jdbc;

    public BonusListener(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    @Override
    @Idempotent(key = "#order.orderNo")
    @Transactional
    public void onMessage(PaidOrder order) {
        jdbc.update("INSERT INTO bonus (order_no, points) VALUES (?, ?)", order.orderNo(), order.amount());
    }
}
