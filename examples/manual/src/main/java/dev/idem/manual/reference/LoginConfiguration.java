package dev.idem.manual.reference;

import dev.idem.Caller;
import dev.idem.spring.CallerResolver;
import jakarta.servlet.http.HttpServletRequest;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Names the caller in an application whose login filter leaves the user's id in a request attribute. */
@Configuration(proxyBeanMethods = false)
class LoginConfiguration {

    @Bean
    CallerResolver callers() {
        return request -> {
            HttpServletRequest http = request.unwrap(HttpServletRequest.class);
            return http == null ? null : Caller.of((String) http.getAttribute("userId"));
        };
    }
}
