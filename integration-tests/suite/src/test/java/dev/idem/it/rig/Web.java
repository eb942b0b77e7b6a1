package dev.idem.it.rig;

import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.util.ClassUtils;

/** The web servers. All are on the class path and Boot would pick Tomcat, so {@link #install} registers the others. */
public enum Web {
    TOMCAT("", ""),
    JETTY("web.embedded.jetty.JettyServletWebServerFactory", "jetty.servlet.JettyServletWebServerFactory"),
    /** Runs WebFlux. The other two run Spring MVC. */
    NETTY("web.embedded.netty.NettyReactiveWebServerFactory", "reactor.netty.NettyReactiveWebServerFactory");

    private final String onBoot3;
    private final String onBoot4;

    Web(String onBoot3, String onBoot4) {
        this.onBoot3 = "org.springframework.boot." + onBoot3;
        this.onBoot4 = "org.springframework.boot." + onBoot4;
    }

    static void install(ConfigurableApplicationContext context) {
        Web server = context.getEnvironment().getProperty("test.server", Web.class, TOMCAT);
        if (server != TOMCAT) {
            String factory = ClassUtils.isPresent(server.onBoot3, null) ? server.onBoot3 : server.onBoot4;
            ((BeanDefinitionRegistry) context).registerBeanDefinition("server", new RootBeanDefinition(factory));
        }
    }
}
