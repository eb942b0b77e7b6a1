package dev.idem.envelope;

import cn.dev33.satoken.exception.NotLoginException;
import dev.idem.IdemException;
import java.util.Locale;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.RestControllerAdvice;

@RestControllerAdvice
public class GlobalExceptionHandler {

    private static final Logger LOG = LoggerFactory.getLogger(GlobalExceptionHandler.class);

    @ExceptionHandler
    public Result<String> rejected(IdemException e, Locale locale) {
        if (e instanceof IdemException.StoreUnavailable) {
            LOG.error("Idem's store is unavailable", e);
        }
        return new Result<>(e.status(), e.userMessage(locale), e.code());
    }

    @ExceptionHandler
    public Result<Void> business(BizException e) {
        return Result.fail(400, e.getMessage());
    }

    @ExceptionHandler
    public Result<Void> notLoggedIn(NotLoginException e) {
        return Result.fail(401, "Please log in");
    }

    @ExceptionHandler
    public Result<Void> unexpected(Exception e) {
        LOG.error("The request failed", e);
        return Result.fail(500, "System error");
    }
}
