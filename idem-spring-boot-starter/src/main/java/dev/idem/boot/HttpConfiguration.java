package dev.idem.boot;

import dev.idem.spi.Engine;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.TokenIssuer;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** What Spring MVC and WebFlux share. */
@Configuration(proxyBeanMethods = false)
class HttpConfiguration {
    @Bean
    HttpSettings idemHttpSettings(IdemProperties properties) {
        return properties.http();
    }

    @Bean
    TokenIssuer idemTokenIssuer(Engine engine, HttpSettings settings, Callers callers) {
        return new TokenIssuer(engine, settings, callers);
    }

    @Bean
    GuardedHandlers idemHandlers(HttpSettings settings, Callers callers, TokenIssuer tokens) {
        return new GuardedHandlers(settings, callers, tokens);
    }
}
