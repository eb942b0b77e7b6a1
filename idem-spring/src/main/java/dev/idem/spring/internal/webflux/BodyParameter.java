package dev.idem.spring.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.http.RequestContent;
import java.lang.reflect.Method;
import java.util.stream.Stream;
import org.springframework.core.MethodParameter;
import org.springframework.core.ReactiveAdapter;
import org.springframework.core.ResolvableType;
import org.springframework.http.HttpEntity;
import org.springframework.http.MediaType;
import org.springframework.http.codec.DecoderHttpMessageReader;
import org.springframework.http.codec.HttpMessageReader;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;

/**
 * What Spring will accept for the parameter that takes a request's body, so that the guard reads no more than that.
 *
 * @param readable false if no reader takes the request's media type
 * @param limit the most bytes that the reader's codec takes
 */
record BodyParameter(boolean readable, long limit) {
    static final BodyParameter ANY = new BodyParameter(true, Long.MAX_VALUE);

    static BodyParameter of(
            HandlerMethod handler, IncomingReactiveRequest request, RequestMappingHandlerAdapter spring) {
        MediaType sent = RequestContent.mediaType(request.contentType());
        MethodParameter parameter = Stream.of(handler.getMethodParameters())
                .filter(each -> each.hasParameterAnnotation(RequestBody.class) || isEntity(each))
                .findFirst()
                .orElse(null);
        // Without a type, Spring accepts a body that turns out to be empty.
        if (parameter == null || (sent == null && request.declaredLength() < 0)) {
            return ANY;
        }
        ResolvableType declared =
                ResolvableType.forMethodParameter(isEntity(parameter) ? parameter.nested() : parameter);
        Class<?> resolved = declared.resolve();
        ReactiveAdapter wrapper = resolved == null
                ? null
                : requireNonNull(spring.getReactiveAdapterRegistry()).getAdapter(resolved);
        ResolvableType element = wrapper == null ? declared : declared.getGeneric();
        MediaType type = sent == null ? MediaType.APPLICATION_OCTET_STREAM : sent;
        return spring.getMessageReaders().stream()
                .filter(reader -> reader.canRead(element, type))
                .findFirst()
                // The limit holds for each element of a Flux, and not for their sum.
                .map(reader -> wrapper != null && wrapper.isMultiValue() ? ANY : limitedBy(reader))
                .orElse(new BodyParameter(false, 0));
    }

    private static boolean isEntity(MethodParameter parameter) {
        return HttpEntity.class.isAssignableFrom(parameter.getParameterType());
    }

    /** Spring's decoders share the name of this getter, but no interface. */
    private static BodyParameter limitedBy(HttpMessageReader<?> reader) {
        if (!(reader instanceof DecoderHttpMessageReader<?> decoding)) {
            return ANY;
        }
        Method getter = ReflectionUtils.findMethod(decoding.getDecoder().getClass(), "getMaxInMemorySize");
        return getter != null
                        && ReflectionUtils.invokeMethod(getter, decoding.getDecoder()) instanceof Integer bytes
                        && bytes >= 0
                ? new BodyParameter(true, bytes)
                : ANY;
    }
}
