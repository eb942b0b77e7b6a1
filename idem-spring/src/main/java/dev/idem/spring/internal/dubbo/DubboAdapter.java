package dev.idem.spring.internal.dubbo;

import static dev.idem.SetupException.Kind.PROXY_BYPASSED;
import static dev.idem.SetupException.Kind.UNSUPPORTED_RETURN_TYPE;

import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import java.lang.reflect.Method;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.apache.dubbo.common.stream.StreamObserver;
import org.apache.dubbo.config.spring.ServiceBean;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.ServerService;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.ClassUtils;

/** Guards the methods that Dubbo exports. They are services, but for those that answer through an {@code AsyncContext}. */
public record DubboAdapter(ServiceAdapter services, ConfigurableListableBeanFactory beans) implements MethodAdapter {

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        if (hasObserver(guarded)) {
            throw guarded.refuse(
                    UNSUPPORTED_RETURN_TYPE,
                    "it answers through Dubbo's StreamObserver, and Idem stores one result for one call.",
                    "Return the result or a CompletableFuture of it, or guard a service method that this one calls.");
        }
        return servesRpc(guarded)
                ? services.adviceFor(
                        spec, () -> RpcContext.getServerAttachment().isAsyncStarted())
                : null;
    }

    /** A base class that is generated for Triple calls the observer's form of a unary method, which calls the plain form on {@code this}. */
    @Override
    public MethodInterceptor around(GuardedMethod guarded, MethodInterceptor advice) {
        if (ServerService.class.isAssignableFrom(guarded.type())
                && !hasObserver(guarded)
                && isDeclaredIn(guarded, type -> true)) {
            throw guarded.refuse(
                    PROXY_BYPASSED,
                    "Dubbo's generated base class calls it from within the bean, so no proxy can intercept it.",
                    "Move the annotation to a method of another bean that this one calls. With from = HEADER, that method takes the call's key.");
        }
        return advice;
    }

    /** Dubbo's annotations and XML both end in these bean definitions. Reading them creates no bean. */
    @Override
    public boolean servesRpc(GuardedMethod guarded) {
        List<String> exported = Stream.of(beans.getBeanNamesForType(ServiceBean.class, true, false))
                .filter(beans::containsBeanDefinition)
                .map(name -> String.valueOf(
                        beans.getBeanDefinition(name).getPropertyValues().get("interface")))
                .toList();
        return isDeclaredIn(guarded, type -> exported.contains(type.getName()));
    }

    private static boolean hasObserver(GuardedMethod guarded) {
        return Stream.of(guarded.method().getParameterTypes()).anyMatch(StreamObserver.class::isAssignableFrom);
    }

    private static boolean isDeclaredIn(GuardedMethod guarded, Predicate<Class<?>> interfaces) {
        Method method = guarded.method();
        return ClassUtils.getAllInterfacesForClassAsSet(guarded.type()).stream()
                .filter(interfaces)
                .flatMap(type -> Stream.of(type.getMethods()))
                .anyMatch(declared ->
                        GuardedMethod.of(declared, guarded.type()).method().equals(method));
    }
}
