package dev.idem.boot.internal.adapters;

import dev.idem.spring.internal.graphql.GraphQlParameters;
import dev.idem.spring.internal.graphql.RefusalErrors;
import dev.idem.spring.internal.graphql.ServletOperations;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

/** Adapts Idem to Spring for GraphQL, if the application has that. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "org.springframework.graphql.execution.GraphQlSource")
@Import({RefusalErrors.class, GraphQlParameters.class})
public class GraphQlConfiguration {

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @Import(ServletOperations.class)
    static class Servlet {}
}
