package dev.idem.spring.internal.dubbo;

import dev.idem.spring.internal.aop.MethodAdapter;
import dev.idem.spring.internal.aop.ServiceAdapter;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import java.lang.reflect.Method;
import java.util.List;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.apache.dubbo.config.spring.ServiceBean;
import org.apache.dubbo.rpc.RpcContext;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.ClassUtils;

/** Guards the methods that Dubbo exports. They are services, but for those that answer through an {@code AsyncContext}. */
public record DubboAdapter(ServiceAdapter services, ConfigurableListableBeanFactory beans) implements MethodAdapter {

    @Override
    public @Nullable MethodInterceptor adviceFor(GuardSpec spec) {
        GuardedMethod guarded = spec.guarded();
        if (Stream.of(guarded.method().getParameterTypes())
                .anyMatch(org.apache.dubbo.common.stream.StreamObserver.class::isAssignableFrom)) {
            throw guarded.refuse(
                    "it answers through Dubbo's StreamObserver, and Idem stores one result for one call.",
                    "Return the result or a CompletableFuture of it, or guard a service method that this one calls.");
        }
        return servesRpc(guarded)
                ? services.adviceFor(
                        spec, () -> RpcContext.getServerAttachment().isAsyncStarted())
                : null;
    }

    /** Dubbo's annotations and XML both end in these bean definitions. Reading them creates no bean. */
    @Override
    public boolean servesRpc(GuardedMethod guarded) {
        List<String> exported = Stream.of(beans.getBeanNamesForType(ServiceBean.class, true, false))
                .filter(beans::containsBeanDefinition)
                .map(name -> String.valueOf(
                        beans.getBeanDefinition(name).getPropertyValues().get("interface")))
                .toList();
        Method method = guarded.method();
        return ClassUtils.getAllInterfacesForClassAsSet(guarded.type()).stream()
                .filter(type -> exported.contains(type.getName()))
                .flatMap(type -> Stream.of(type.getMethods()))
                .anyMatch(declared ->
                        GuardedMethod.of(declared, guarded.type()).method().equals(method));
    }
}
