package dev.idem.manual.web;

import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.servlet.function.RouterFunction;
import org.springframework.web.servlet.function.RouterFunctions;
import org.springframework.web.servlet.function.ServerResponse;

@Configuration
public class PaymentRoutes {

    @Bean
    RouterFunction<ServerResponse> paymentRoute(PaymentHandler payments) {
        return RouterFunctions.route()
                .POST("/orders/{orderNo}/payment", payments::pay)
                .build();
    }
}
