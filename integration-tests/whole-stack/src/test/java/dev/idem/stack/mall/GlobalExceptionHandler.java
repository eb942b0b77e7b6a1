package dev.idem.stack.mall;

import cn.dev33.satoken.exception.NotLoginException;
import dev.idem.IdemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.RestControllerAdvice;

@RestControllerAdvice
public class GlobalExceptionHandler {

    private static final Logger LOG = LoggerFactory.getLogger(GlobalExceptionHandler.class);

    @ExceptionHandler
    public Result<Void> business(BizException e) {
        return Result.fail(400, e.getMessage());
    }

    @ExceptionHandler
    public Result<Void> notLoggedIn(NotLoginException e) {
        return Result.fail(401, "not logged in");
    }

    @ExceptionHandler
    public Result<Void> refused(IdemException e) {
        return Result.fail(409, e.code());
    }

    @ExceptionHandler
    public Result<Void> unexpected(Exception e) {
        LOG.error("The request failed", e);
        return Result.fail(500, "system error");
    }
}
