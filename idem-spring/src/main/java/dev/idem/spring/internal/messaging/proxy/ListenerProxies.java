package dev.idem.spring.internal.messaging.proxy;

import java.lang.reflect.Modifier;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.NameMatchMethodPointcutAdvisor;

/** Makes the proxies through which Idem sees the calls of a listener, or of a registry of listeners. */
public final class ListenerProxies {

    private ListenerProxies() {}

    /** Puts advice around the methods whose names match, keeping the class, since containers decide by that how to call a listener. */
    public static Object advise(Object target, String methods, MethodInterceptor advice) {
        ProxyFactory proxy = new ProxyFactory(target);
        proxy.setProxyTargetClass(
                target instanceof Advised advised
                        ? advised.isProxyTargetClass()
                        : !Modifier.isFinal(target.getClass().getModifiers()));
        NameMatchMethodPointcutAdvisor advisor = new NameMatchMethodPointcutAdvisor(advice);
        advisor.setMappedName(methods);
        proxy.addAdvisor(advisor);
        return proxy.getProxy();
    }
}
