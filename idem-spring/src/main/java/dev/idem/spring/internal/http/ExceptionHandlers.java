package dev.idem.spring.internal.http;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.http.MediaType;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMappingInfo;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;

/**
 * Finds the application's exception handlers. An {@link IdemException} goes only to one that names such a type, and
 * never to a catch-all.
 */
public final class ExceptionHandlers {
    private final Map<Class<?>, ExceptionHandlerMethodResolver> methods = new ConcurrentHashMap<>();
    private final Supplier<List<ControllerAdviceBean>> advice;

    public ExceptionHandlers(ApplicationContext context, Class<?> except) {
        this.advice = SingletonSupplier.of(() -> ControllerAdviceBean.findAnnotatedBeans(context).stream()
                .filter(bean -> bean.getBeanType() != null && bean.getBeanType() != except)
                .toList());
    }

    public void prepare() {
        requireNonNull(advice.get());
    }

    public @Nullable HandlerMethod find(@Nullable HandlerMethod handler, Throwable thrown) {
        Class<?> type = handler == null ? null : handler.getBeanType();
        Method local = type == null ? null : find(type, thrown);
        if (handler != null && local != null) {
            return new HandlerMethod(handler.getBean(), local);
        }
        for (ControllerAdviceBean bean : advice.get()) {
            Method shared = bean.isApplicableToBeanType(type) ? find(requireNonNull(bean.getBeanType()), thrown) : null;
            if (shared != null) {
                return new HandlerMethod(bean.resolveBean(), shared);
            }
        }
        return null;
    }

    /** Returns whether a controller's own exception handler would take refusals along with other failures. */
    public boolean hasCatchAll(Class<?> controller) {
        ExceptionHandlerMethodResolver own = methods.computeIfAbsent(controller, ExceptionHandlerMethodResolver::new);
        return own.hasExceptionMappings() && own.resolveMethodByExceptionType(RuntimeException.class) != null;
    }

    private @Nullable Method find(Class<?> type, Throwable thrown) {
        ExceptionHandlerMappingInfo found = methods.computeIfAbsent(type, ExceptionHandlerMethodResolver::new)
                .resolveExceptionMapping(thrown, MediaType.ALL);
        return found != null
                        && (!(thrown instanceof IdemException)
                                || found.getExceptionTypes().stream().anyMatch(IdemException.class::isAssignableFrom))
                ? found.getHandlerMethod()
                : null;
    }
}
