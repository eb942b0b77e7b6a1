package dev.idem.boot;

import dev.idem.spring.internal.coroutine.ServletCoroutines;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

/** Keeps the caller of Spring MVC's suspend handlers. On WebFlux, Idem's own filter does that. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnClass(name = {"org.springframework.web.servlet.DispatcherServlet", "kotlinx.coroutines.reactor.MonoKt"})
@Import(ServletCoroutines.class)
class KotlinConfiguration {}
