package dev.idem.it.differential.app;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.springframework.core.Ordered;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.server.ResponseStatusException;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;

/** Records what an interceptor and a catch-all exception handler see of each request. */
@RestControllerAdvice
public class MvcEvents implements HandlerInterceptor, WebMvcConfigurer {

    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        // It comes last, so that it runs inside the session that open-in-view opens.
        registry.addInterceptor(this).order(Ordered.LOWEST_PRECEDENCE);
    }

    @Override
    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
        if (request.getDispatcherType() == DispatcherType.REQUEST) {
            OpenSession.changeVisit();
        }
        Call.record("interceptor preHandle");
        return true;
    }

    @Override
    public void postHandle(
            HttpServletRequest request, HttpServletResponse response, Object handler, ModelAndView view) {
        Call.record("interceptor postHandle");
    }

    @Override
    public void afterCompletion(
            HttpServletRequest request, HttpServletResponse response, Object handler, Exception failure) {
        Call.record("interceptor afterCompletion with status " + response.getStatus());
    }

    @ExceptionHandler
    ResponseEntity<String> handle(Exception failure) {
        Call.record("exception handler gets " + Call.describe(failure));
        int status = failure instanceof ResponseStatusException declined
                ? declined.getStatusCode().value()
                : 500;
        return ResponseEntity.status(status).body(failure.getClass().getName());
    }
}
