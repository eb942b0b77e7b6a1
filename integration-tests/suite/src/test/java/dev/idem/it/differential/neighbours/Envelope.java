package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Call;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import org.springframework.core.MethodParameter;
import org.springframework.http.MediaType;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.http.server.ServerHttpRequest;
import org.springframework.http.server.ServerHttpResponse;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyAdvice;

/** Wraps the bodies of the handlers that ask for it, and so shows when a body is rendered. */
@RestControllerAdvice
public class Envelope implements ResponseBodyAdvice<Object> {

    public static final String RENDERED = "body is rendered";

    @Retention(RetentionPolicy.RUNTIME)
    @interface Wanted {}

    @Override
    public boolean supports(MethodParameter returnType, Class<? extends HttpMessageConverter<?>> converter) {
        return returnType.hasMethodAnnotation(Wanted.class);
    }

    @Override
    public Object beforeBodyWrite(
            Object body,
            MethodParameter returnType,
            MediaType type,
            Class<? extends HttpMessageConverter<?>> converter,
            ServerHttpRequest request,
            ServerHttpResponse response) {
        Call.record(RENDERED);
        response.getHeaders().add("Enveloped", "true");
        return List.of("ok", body);
    }
}
