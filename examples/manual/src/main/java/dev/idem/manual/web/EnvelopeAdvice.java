package dev.idem.manual.web;

import dev.idem.IdemException;
import java.util.Locale;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.RestControllerAdvice;

/** Applies to one controller only, so that the other examples keep Idem's own error responses. */
@RestControllerAdvice(assignableTypes = CouponController.class)
public class EnvelopeAdvice {

    public record Envelope(String code, String message) {}

    @ExceptionHandler
    public Envelope rejected(IdemException exception, Locale locale) {
        return new Envelope(exception.code(), exception.userMessage(locale));
    }
}
