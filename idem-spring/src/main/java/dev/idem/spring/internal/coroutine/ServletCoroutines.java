package dev.idem.spring.internal.coroutine;

import static dev.idem.SetupException.Kind.WEB_SETUP;

import dev.idem.SetupException;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.spring.internal.type.Types;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import kotlin.Unit;
import kotlinx.coroutines.flow.Flow;
import kotlinx.coroutines.reactor.ReactorFlowKt;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.CoroutinesUtils;
import org.springframework.core.KotlinDetector;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;
import org.springframework.web.servlet.mvc.method.annotation.ServletInvocableHandlerMethod;
import reactor.core.publisher.Mono;

/**
 * Has Spring MVC run each suspend handler, and each handler's Flow, with its request and caller in the coroutine's context. Only a
 * subclass of Spring's handler adapter can choose that context, so this puts one, with the same settings, in the adapter's place.
 * An application with no such handler keeps Spring's adapter.
 */
public final class ServletCoroutines implements BeanPostProcessor, SmartInitializingSingleton {

    private final ListableBeanFactory beans;
    private final Predicate<String> usesGuards;

    private final Supplier<Callers.@Nullable Binding> request;

    /**
     * Makes the post-processor.
     *
     * @param usesGuards says whether the bean of a name can reach a guarded call
     * @param request gives this thread's request and caller, in a form that other threads can use
     */
    public ServletCoroutines(
            ListableBeanFactory beans, Predicate<String> usesGuards, Supplier<Callers.@Nullable Binding> request) {
        this.beans = beans;
        this.usesGuards = usesGuards;
        this.request = request;
    }

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean.getClass() != RequestMappingHandlerAdapter.class || !hasCoroutineHandlers()) {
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
                .filter(handler -> startsCoroutine(handler.getMethod()))
                .filter(handler -> !(handler.getBean() instanceof String name) || usesGuards.test(name))
                .forEach(handler -> adapters.stream()
                        .filter(adapter -> adapter.supports(handler))
                        .findFirst()
                        .ifPresent(adapter -> requireOwn(adapter, handler)));
    }

    /** Goes by the beans' types, since making the handler mappings this early could close a circular reference. */
    private boolean hasCoroutineHandlers() {
        return Stream.of(beans.getBeanNamesForType(Object.class, true, false))
                .flatMap(name -> Stream.ofNullable(beans.getType(name, false)))
                .map(ClassUtils::getUserClass)
                .filter(KotlinDetector::isKotlinType)
                .flatMap(type -> Stream.of(ReflectionUtils.getAllDeclaredMethods(type)))
                .anyMatch(method ->
                        startsCoroutine(method) && AnnotatedElementUtils.hasAnnotation(method, RequestMapping.class));
    }

    private static boolean startsCoroutine(Method method) {
        return KotlinDetector.isSuspendingFunction(method) || Flow.class.isAssignableFrom(method.getReturnType());
    }

    private static void requireOwn(RequestMappingHandlerAdapter adapter, HandlerMethod handler) {
        if (!(adapter instanceof Adapter)) {
            throw new SetupException(
                    WEB_SETUP,
                    "The handler " + handler + " is called by "
                            + adapter.getClass().getName() + ", so Idem cannot keep its caller across a suspension.",
                    "Use Spring's own RequestMappingHandlerAdapter and no subclass of it, or a handler that neither suspends nor returns a Flow.");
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
                protected @Nullable Object doInvoke(Object... arguments) throws Exception {
                    Object result = super.doInvoke(arguments);
                    // The coroutine must have this context from its start. If flowOn adds it, kotlinx.coroutines 1.11
                    // leaves the caller on the server's thread when the Flow suspends, for the next request to find.
                    return result instanceof Flow<?> flow
                            ? ReactorFlowKt.asFlux(flow, HandlerContexts.of(request.get()))
                            : result;
                }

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
