package dev.idem.boot;

import dev.idem.internal.DefaultEngine;
import dev.idem.spring.internal.aop.GuardedMethods;
import dev.idem.spring.internal.http.GuardedHandlers.Routes;
import java.util.stream.Stream;
import org.springframework.aot.hint.annotation.RegisterReflectionForBinding;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The endpoint {@code idem}, where the actuator is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(Endpoint.class)
@RegisterReflectionForBinding({
    GuaranteeReport.Operation.class,
    IdemEndpoint.Doubt.class,
    IdemEndpoint.LongRunning.class,
    IdemEndpoint.RecordView.class
})
class EndpointConfiguration {

    @Bean
    IdemEndpoint idemEndpoint(DefaultEngine engine, GuardedMethods methods, ObjectProvider<Routes> routes) {
        GuaranteeReport report = new GuaranteeReport(engine, methods);
        return new IdemEndpoint(engine.admin(), () -> report.of(routes.getIfAvailable(() -> Stream::empty)));
    }
}
