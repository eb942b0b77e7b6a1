package dev.idem.boot;

import dev.idem.engine.Engine;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.TokenDesk;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** What Spring MVC and WebFlux share. */
@Configuration(proxyBeanMethods = false)
class HttpConfiguration {

    @Bean
    TokenDesk idemTokenDesk(Engine engine, IdemProperties properties, Callers callers) {
        return new TokenDesk(engine, properties.http(), callers);
    }

    @Bean
    GuardedHandlers idemHandlers(Engine engine, IdemProperties properties, Callers callers, TokenDesk tokens) {
        return new GuardedHandlers(engine, properties.http(), callers, tokens);
    }
}
