package dev.idem.manual.clients;

import dev.idem.spring.client.IdempotencyInterceptor;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.client.RestClient;

@Configuration
public class GatewayConfiguration {

    @Bean
    RestClient gateway(RestClient.Builder builder, @Value("${gateway.url}") String url) {
        return builder.baseUrl(url)
                .requestInterceptor(new IdempotencyInterceptor())
                .build();
    }
}
