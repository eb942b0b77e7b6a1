package dev.idem.manual.recipes.publicapi;

import dev.idem.Caller;
import dev.idem.spring.CallerResolver;
import jakarta.servlet.http.HttpServletRequest;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

@Configuration
class ApiConfiguration implements WebMvcConfigurer {

    private final JdbcClient jdbc;

    ApiConfiguration(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(new ApiKeyInterceptor(jdbc)).addPathPatterns("/api/**");
    }

    @Bean
    CallerResolver partnerAsCaller() {
        return request -> {
            // Jobs and listeners have no HTTP request, and therefore no partner.
            HttpServletRequest http = request.unwrap(HttpServletRequest.class);
            return http == null ? null : Caller.of((String) http.getAttribute(ApiKeyInterceptor.PARTNER));
        };
    }
}
