package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.http.EarlyRenderer;
import dev.idem.spring.internal.http.StoredResponse;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.io.OutputStream;
import java.io.Writer;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.ui.ModelMap;
import org.springframework.web.context.request.NativeWebRequest;
import org.springframework.web.context.request.ServletWebRequest;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.support.HandlerMethodReturnValueHandlerComposite;
import org.springframework.web.method.support.ModelAndViewContainer;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.SmartView;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.servlet.mvc.method.annotation.ServletInvocableHandlerMethod;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;
import org.springframework.web.servlet.support.RequestContextUtils;
import org.springframework.web.servlet.view.UrlBasedViewResolver;

/**
 * Renders a body with Spring's own return value handlers, in place of the dispatcher. Of a redirect it makes only a copy,
 * since the real one must still pass the application's interceptors and save its flash attributes.
 */
final class ServletEarlyRenderer implements EarlyRenderer {

    private static final List<Class<?>> OWN_OUTPUT = List.of(ServletResponse.class, OutputStream.class, Writer.class);

    private final HandlerMethod handler;
    private final RequestMappingHandlerAdapter springAdapter;
    private final ViewRenderingInterceptor views;
    private final HttpServletRequest request;
    private final ResponseBuffer response;
    private boolean hasRenderedBody;

    ServletEarlyRenderer(
            HandlerMethod handler,
            RequestMappingHandlerAdapter springAdapter,
            ViewRenderingInterceptor views,
            HttpServletRequest request,
            ResponseBuffer response) {
        this.handler = handler;
        this.springAdapter = springAdapter;
        this.views = views;
        this.request = request;
        this.response = response;
    }

    Object controller() {
        return handler.getBean();
    }

    boolean hasRenderedBody() {
        return hasRenderedBody;
    }

    @Override
    public @Nullable StoredResponse render(@Nullable Object result, @Nullable Object[] arguments) throws Exception {
        ModelAndViewContainer outcome = new ModelAndViewContainer();
        for (Object argument : arguments) {
            if (argument instanceof RedirectAttributes && argument instanceof ModelMap model) {
                outcome.setRedirectModel(model);
            }
            if (OWN_OUTPUT.stream().anyMatch(type -> type.isInstance(argument))) {
                outcome.setRequestHandled(true);
            }
        }
        ServletInvocableHandlerMethod returned = new ServletInvocableHandlerMethod(handler) {
            @Override
            public @Nullable Object invokeForRequest(
                    NativeWebRequest unused, @Nullable ModelAndViewContainer container, Object... provided) {
                return result;
            }
        };
        returned.setHandlerMethodReturnValueHandlers(
                new HandlerMethodReturnValueHandlerComposite().addHandlers(springAdapter.getReturnValueHandlers()));
        returned.invokeAndHandle(new ServletWebRequest(request, response), outcome);
        hasRenderedBody = outcome.isRequestHandled();
        return hasRenderedBody ? response.head() : copyOfRedirect(outcome);
    }

    @Override
    public void discard() {
        hasRenderedBody = false;
        response.takeBack();
    }

    private @Nullable StoredResponse copyOfRedirect(ModelAndViewContainer outcome) {
        String name = outcome.getViewName();
        ModelAndView page;
        if (name != null && name.startsWith(UrlBasedViewResolver.REDIRECT_URL_PREFIX)) {
            page = new ModelAndView(name, outcome.getModel());
        } else if (outcome.getView() instanceof SmartView view && view.isRedirectView()) {
            page = new ModelAndView(view, outcome.getModel());
        } else {
            return null;
        }
        page.setStatus(outcome.getStatus());
        Redirect redirect = new Redirect(response);
        try {
            views.render(page, new WithoutFlashAttributes(request), redirect);
        } catch (Exception e) {
            // The redirect's URL may need a model attribute that an interceptor has yet to add.
            return null;
        }
        return redirect.location == null
                ? null
                : response.headAsRedirect(redirect.status, redirect.location, RequestContextUtils.getLocale(request));
    }

    private static final class WithoutFlashAttributes extends HttpServletRequestWrapper {

        WithoutFlashAttributes(HttpServletRequest request) {
            super(request);
        }

        @Override
        public @Nullable Object getAttribute(String name) {
            return name.equals(DispatcherServlet.OUTPUT_FLASH_MAP_ATTRIBUTE) ? null : super.getAttribute(name);
        }
    }

    /** Notes what a redirect would do to a response, and does none of it. */
    private static final class Redirect extends HttpServletResponseWrapper {

        private int status;
        private @Nullable String location;

        Redirect(HttpServletResponse response) {
            super(response);
        }

        @Override
        public void sendRedirect(String address) {
            status = SC_FOUND;
            location = address;
        }

        @Override
        public void setStatus(int code) {
            status = code;
        }

        @Override
        public void setHeader(String name, String value) {
            location = HttpHeaders.LOCATION.equalsIgnoreCase(name) ? value : location;
        }

        @Override
        public void setLocale(Locale locale) {}
    }
}
