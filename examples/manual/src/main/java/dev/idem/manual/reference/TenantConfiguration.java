package dev.idem.manual.reference;

import dev.idem.spring.CallerScope;
import dev.idem.spring.TenantResolver;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Declares that the application has tenants, and hands the tenant to work that Idem runs in the background. */
@Configuration(proxyBeanMethods = false)
class TenantConfiguration {

    static final ThreadLocal<String> CURRENT_TENANT = new ThreadLocal<>();

    @Bean
    TenantResolver tenants() {
        return request -> request.header("Tenant-Id");
    }

    @Bean
    CallerScope callerScope() {
        return caller -> {
            CURRENT_TENANT.set(caller.tenant());
            return CURRENT_TENANT::remove;
        };
    }
}
