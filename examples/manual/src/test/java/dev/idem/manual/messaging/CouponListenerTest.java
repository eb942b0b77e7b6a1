package dev.idem.manual.messaging;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.servers.Machine;
import dev.idem.servers.RabbitServer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

@Tag("soak")
@SpringBootTest(
        webEnvironment = WebEnvironment.NONE,
        properties = {
            "spring.sql.init.schema-locations=classpath:messaging/schema.sql",
            "spring.rabbitmq.template.reply-timeout=60s"
        })
@DirtiesContext
class CouponListenerTest {

    @Configuration
    @EnableAutoConfiguration
    @Import(CouponListener.class)
    static class Application {
        @Bean
        Queue couponRequests() {
            return new Queue("coupon-requests");
        }
    }

    @DynamicPropertySource
    static void broker(DynamicPropertyRegistry properties) {
        int port = RabbitServer.start();
        properties.add("spring.rabbitmq.host", () -> Machine.LOOPBACK);
        properties.add("spring.rabbitmq.port", () -> port);
    }

    @Test
    void aRepeatedRequestIsAnsweredWithTheSameCoupon(@Autowired RabbitTemplate rabbit, @Autowired JdbcTemplate jdbc) {
        String first = (String) rabbit.convertSendAndReceive("coupon-requests", "A1");
        String second = (String) rabbit.convertSendAndReceive("coupon-requests", "A1");

        assertThat(second).isEqualTo(first);
        assertThat(jdbc.queryForList("SELECT code FROM coupon", String.class)).containsExactly(first);
    }
}
