package dev.idem.spring.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spring.internal.http.ExceptionHandlers;
import dev.idem.spring.internal.http.GuardedHandlers;
import dev.idem.spring.internal.http.Problems;
import dev.idem.spring.internal.servlet.io.ServletResponses;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.http.HttpHeaders;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.context.request.ServletWebRequest;
import org.springframework.web.context.request.async.AsyncRequestNotUsableException;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.handler.HandlerExceptionResolverComposite;
import org.springframework.web.servlet.mvc.method.annotation.ExceptionHandlerExceptionResolver;
import org.springframework.web.servlet.mvc.method.annotation.ServletInvocableHandlerMethod;
import org.springframework.web.servlet.support.RequestContextUtils;
import org.springframework.web.util.DisconnectedClientHelper;

/** Answers refusals before a catch-all exception handler can, unless the application has one written for them. */
final class RefusalResolver implements HandlerExceptionResolver, Ordered {

    /** Holds the outcome of exception handlers that have already run, so that they do not run twice. */
    static final String RESOLVED = RefusalResolver.class.getName();

    private final Supplier<ApplicationHandlers> applicationHandlers;

    private final GuardedHandlers guarded;

    RefusalResolver(ApplicationContext context, GuardedHandlers guarded) {
        this.guarded = guarded;
        this.applicationHandlers = SingletonSupplier.of(() -> new ApplicationHandlers(context));
    }

    /** Just after Boot's resolver, which only notes the exception. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE + 1;
    }

    @Override
    public @Nullable ModelAndView resolveException(
            HttpServletRequest request, HttpServletResponse response, @Nullable Object handler, Exception thrown) {
        ViewRenderingInterceptor.drop(request);
        if (request.getAttribute(RESOLVED) instanceof ModelAndView resolved) {
            request.removeAttribute(RESOLVED);
            return resolved;
        }
        if (response.isCommitted()) {
            return null;
        }
        // A refusal that the application wrapped in an exception of its own is the application's to answer.
        if (!(thrown instanceof IdemException refusal)) {
            return looksLikeClientDisconnect(request, handler, thrown) ? fail(response, thrown) : null;
        }
        refusal.retryAfter().ifPresent(wait -> response.setHeader(HttpHeaders.RETRY_AFTER, Problems.seconds(wait)));
        ModelAndView custom = applicationHandlers.get().resolveException(request, response, handler, refusal);
        if (custom != null) {
            return custom;
        }
        try {
            String language = request.getHeader(HttpHeaders.ACCEPT_LANGUAGE);
            ServletResponses.send(
                    Problems.of(refusal, language, RequestContextUtils.getLocale(request), guarded.settings()),
                    response);
        } catch (IOException e) {
            System.getLogger(RefusalResolver.class.getName()).log(Level.DEBUG, "The client has gone", e);
        }
        return new ModelAndView();
    }

    /** Spring mistakes a broken connection to a database or a gateway for the client's disconnect, and answers an empty 200. */
    private boolean looksLikeClientDisconnect(HttpServletRequest request, @Nullable Object handler, Exception thrown) {
        HandlerMethod method = handler instanceof HandlerMethod known ? known : null;
        // Only its exchange shows that a handler function is guarded.
        boolean isGuarded = method != null
                ? guarded.rulesFor(method) != null
                : request.getAttribute(GuardedServletExchange.ATTRIBUTE) instanceof GuardedServletExchange;
        return DisconnectedClientHelper.isClientDisconnectedException(thrown)
                && !(thrown instanceof AsyncRequestNotUsableException)
                && Problems.statusOf(thrown) == 500
                && (isGuarded || new IncomingServletRequest(request).state().hasGuardedCall())
                && applicationHandlers.get().handlers.find(method, thrown) == null;
    }

    private static @Nullable ModelAndView fail(HttpServletResponse response, Exception thrown) {
        System.getLogger(RefusalResolver.class.getName())
                .log(Level.WARNING, "A guarded request failed on a broken connection", thrown);
        try {
            response.sendError(500);
            return new ModelAndView();
        } catch (IOException clientHasGone) {
            return null;
        }
    }

    /** The application's exception handlers, narrowed to those that name a refusal. */
    private static final class ApplicationHandlers extends ExceptionHandlerExceptionResolver {

        private final ExceptionHandlers handlers;

        ApplicationHandlers(ApplicationContext context) {
            this.handlers = new ExceptionHandlers(context, RefusalResolver.class);
            setApplicationContext(context);
            context.getBeanProvider(HandlerExceptionResolverComposite.class).stream()
                    .flatMap(composite -> composite.getExceptionResolvers().stream())
                    .filter(ExceptionHandlerExceptionResolver.class::isInstance)
                    .map(ExceptionHandlerExceptionResolver.class::cast)
                    .findFirst()
                    .ifPresent(application -> {
                        setArgumentResolvers(requireNonNull(application.getArgumentResolvers())
                                .getResolvers());
                        setReturnValueHandlers(requireNonNull(application.getReturnValueHandlers())
                                .getHandlers());
                    });
            afterPropertiesSet();
        }

        @Override
        protected @Nullable ServletInvocableHandlerMethod getExceptionHandlerMethod(
                @Nullable HandlerMethod handler, Exception refusal, ServletWebRequest request) {
            HandlerMethod found = handlers.find(handler, refusal);
            return found == null ? null : new ServletInvocableHandlerMethod(found);
        }
    }
}
