package dev.idem.spring.internal.servlet;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpStatusCode;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.RequestToViewNameTranslator;
import org.springframework.web.servlet.View;
import org.springframework.web.servlet.ViewResolver;
import org.springframework.web.servlet.support.RequestContextUtils;
import org.springframework.web.servlet.view.DefaultRequestToViewNameTranslator;

/**
 * Renders a guarded handler's view into its buffer. Spring puts mapped interceptors first, so this comes after the
 * application's own have added to the model. It is mapped to all paths, and does nothing for a request that is not guarded.
 */
final class ViewRenderingInterceptor implements HandlerInterceptor {
    private static final String WAITING = ViewRenderingInterceptor.class.getName();

    private final Supplier<List<ViewResolver>> resolvers;
    private final Supplier<RequestToViewNameTranslator> names;

    ViewRenderingInterceptor(BeanFactory beans) {
        this.resolvers = SingletonSupplier.of(
                () -> beans.getBeanProvider(ViewResolver.class).orderedStream().toList());
        this.names = SingletonSupplier.of(() -> beans.getBeanProvider(RequestToViewNameTranslator.class)
                .getIfUnique(DefaultRequestToViewNameTranslator::new));
    }

    static void await(HttpServletRequest request, GuardedServletExchange exchange) {
        request.setAttribute(WAITING, exchange);
    }

    /** Ends an exchange whose page is not going to be rendered. */
    static void drop(HttpServletRequest request) {
        if (request.getAttribute(WAITING) instanceof GuardedServletExchange exchange) {
            request.removeAttribute(WAITING);
            exchange.prepareForError();
            exchange.close();
        }
    }

    @Override
    public void postHandle(
            HttpServletRequest request, HttpServletResponse response, Object handler, @Nullable ModelAndView page)
            throws Exception {
        if (page == null || !(request.getAttribute(WAITING) instanceof GuardedServletExchange exchange)) {
            return;
        }
        // This is removed first, since a view may forward to another handler, which passes this interceptor again.
        request.removeAttribute(WAITING);
        try (exchange) {
            if (page.wasCleared()) {
                exchange.attempt.endWithoutResponse();
                return;
            }
            exchange.attempt.expectPage();
            try {
                render(page, exchange.request, exchange.response);
            } catch (Exception | Error e) {
                exchange.prepareForError();
                throw e;
            }
            if (request.isAsyncStarted()) {
                // The view has forwarded to an async handler, so there is no whole response to store.
                exchange.letGo();
            } else {
                exchange.finish();
            }
        }
    }

    @Override
    public void afterCompletion(
            HttpServletRequest request, HttpServletResponse response, Object handler, @Nullable Exception thrown) {
        drop(request);
    }

    /** Renders the view as the DispatcherServlet would, and clears it so that the servlet does not render it again. */
    void render(ModelAndView page, HttpServletRequest request, HttpServletResponse response) throws Exception {
        Locale locale = RequestContextUtils.getLocale(request);
        response.setLocale(locale);
        View view = page.getView();
        if (view == null) {
            view = resolve(page.hasView() ? page.getViewName() : names.get().getViewName(request), locale);
        }
        HttpStatusCode status = page.getStatus();
        if (status != null) {
            request.setAttribute(View.RESPONSE_STATUS_ATTRIBUTE, status);
            response.setStatus(status.value());
        }
        view.render(page.getModel(), request, response);
        page.clear();
    }

    private View resolve(@Nullable String name, Locale locale) throws Exception {
        for (ViewResolver resolver : resolvers.get()) {
            View view = name == null ? null : resolver.resolveViewName(name, locale);
            if (view != null) {
                return view;
            }
        }
        throw new ServletException("No view has the name '" + name + "'");
    }
}
