package dev.idem.boot;

import dev.idem.boot.internal.actuator.GuaranteeReport;
import dev.idem.boot.internal.actuator.IdemEndpoint;
import dev.idem.boot.internal.actuator.Listings;
import dev.idem.internal.DefaultEngine;
import dev.idem.spring.internal.aop.GuardedMethods;
import dev.idem.spring.internal.background.BackgroundMethods;
import dev.idem.spring.internal.http.GuardedHandlers.Routes;
import dev.idem.spring.internal.messaging.ListenerAdapter;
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
class EndpointConfiguration {

    // On the class, these hints would crash the javadoc tool of JDK 17.
    @RegisterReflectionForBinding({
        GuaranteeReport.Operation.class,
        GuaranteeReport.Handler.class,
        Listings.Doubt.class,
        Listings.LongRunning.class,
        Listings.RecordView.class,
        Listings.Unfinished.class,
        Listings.OutboxCount.class,
        Listings.FailedEntry.class
    })
    @Bean
    IdemEndpoint idemEndpoint(
            DefaultEngine engine,
            GuardedMethods methods,
            BackgroundMethods background,
            ListenerAdapter listeners,
            ObjectProvider<Routes> routes) {
        return new IdemEndpoint(
                engine,
                new GuaranteeReport(
                        engine,
                        methods,
                        background,
                        listeners,
                        () -> routes.getIfAvailable(() -> Stream::empty),
                        StoreFactory::nameOf));
    }
}
