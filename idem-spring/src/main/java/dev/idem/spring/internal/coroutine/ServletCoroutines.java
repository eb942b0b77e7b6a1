package dev.idem.spring.internal.coroutine;

import dev.idem.SetupException;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.List;
import java.util.function.Supplier;
import kotlin.Unit;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.CoroutinesUtils;
import org.springframework.core.KotlinDetector;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;
import org.springframework.web.servlet.mvc.method.annotation.ServletInvocableHandlerMethod;
import reactor.core.publisher.Mono;

/**
 * Has Spring MVC start each suspend handler with its request and caller in the coroutine's context. Only a subclass of
 * Spring's handler adapter can choose that context, so this puts one, with the same settings, in the adapter's place.
 */
public final class ServletCoroutines implements BeanPostProcessor, SmartInitializingSingleton {

    private final BeanFactory beans;

    private final Supplier<Callers.@Nullable Binding> request;

    /** The supplier gives this thread's request and caller, in a form that other threads can use. */
    public ServletCoroutines(BeanFactory beans, Supplier<Callers.@Nullable Binding> request) {
        this.beans = beans;
        this.request = request;
    }

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean.getClass() != RequestMappingHandlerAdapter.class) {
            return bean;
        }
        Adapter adapter = new Adapter();
        // Most of the settings have no getter.
        for (Field field : Types.fieldsOf(RequestMappingHandlerAdapter.class)) {
            ReflectionUtils.setField(field, adapter, ReflectionUtils.getField(field, bean));
        }
        return adapter;
    }

    @Override
    public void afterSingletonsInstantiated() {
        List<RequestMappingHandlerAdapter> adapters = beans.getBeanProvider(RequestMappingHandlerAdapter.class)
                .orderedStream()
                .toList();
        beans.getBeanProvider(RequestMappingHandlerMapping.class).stream()
                .flatMap(mapping -> mapping.getHandlerMethods().values().stream())
                .filter(handler -> KotlinDetector.isSuspendingFunction(handler.getMethod()))
                .forEach(handler -> adapters.stream()
                        .filter(adapter -> adapter.supports(handler))
                        .findFirst()
                        .ifPresent(adapter -> requireOwn(adapter, handler)));
    }

    private static void requireOwn(RequestMappingHandlerAdapter adapter, HandlerMethod handler) {
        if (!(adapter instanceof Adapter)) {
            throw new SetupException(
                    "The suspend handler " + handler + " is called by "
                            + adapter.getClass().getName() + ", so Idem cannot keep its caller across a suspension.",
                    "Use Spring's own RequestMappingHandlerAdapter and no subclass of it, or remove 'suspend' from the handler.");
        }
    }

    /** Spring renders a value class as the value inside it. */
    private static @Nullable Object unboxed(@Nullable Object result) {
        if (result == null || !KotlinDetector.isInlineClass(result.getClass())) {
            return result instanceof Unit ? null : result;
        }
        return unboxed(ReflectionUtils.invokeMethod(ClassUtils.getMethod(result.getClass(), "unbox-impl"), result));
    }

    private final class Adapter extends RequestMappingHandlerAdapter {
        @Override
        protected ServletInvocableHandlerMethod createInvocableHandlerMethod(HandlerMethod handler) {
            return new ServletInvocableHandlerMethod(handler) {
                @Override
                protected Object invokeSuspendingFunction(Method method, Object target, Object[] arguments) {
                    Object result = CoroutinesUtils.invokeSuspendingFunction(
                            HandlerContexts.of(request.get()), method, target, arguments);
                    return result instanceof Mono<?> mono ? mono.mapNotNull(ServletCoroutines::unboxed) : result;
                }
            };
        }
    }
}
