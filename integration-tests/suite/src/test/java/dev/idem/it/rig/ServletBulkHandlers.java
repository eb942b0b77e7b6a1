package dev.idem.it.rig;

import dev.idem.spring.Idempotent;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.OutputStream;
import java.util.concurrent.Callable;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** The {@link BulkHandlers} that are particular to Spring MVC. */
@RestController
class ServletBulkHandlers extends BulkHandlers {
    ServletBulkHandlers(JdbcTemplate jdbc) {
        super(jdbc);
    }

    @PostMapping("/plain/count")
    String count(HttpServletRequest request) throws IOException {
        return "bytes: " + request.getInputStream().transferTo(OutputStream.nullOutputStream());
    }

    @PostMapping("/count")
    @Idempotent
    String guardedCount(HttpServletRequest request) throws IOException {
        return count(request);
    }

    @PostMapping("/write")
    @Idempotent
    void write(@RequestParam long size, @RequestParam String stubId, HttpServletResponse response) throws IOException {
        new Report(size, stubId).transferTo(response.getOutputStream());
    }

    @PostMapping("/write-later")
    @Idempotent
    Callable<Void> writeLater(@RequestParam long size, @RequestParam String stubId, HttpServletResponse response) {
        return () -> {
            write(size, stubId, response);
            return null;
        };
    }

    @PostMapping("/write-in-transaction")
    @Idempotent
    @Transactional
    void writeInTransaction(
            @RequestParam long size,
            @RequestParam String stubId,
            @RequestHeader(defaultValue = "1") int rows,
            HttpServletResponse response)
            throws IOException {
        insert(stubId, rows);
        write(size, stubId, response);
        response.flushBuffer();
    }

    @PostMapping("/times-out")
    @Idempotent
    DeferredResult<String> timesOut() {
        return new DeferredResult<>(1L);
    }

    @PostMapping("/hidden-stream")
    @Idempotent
    Object hiddenStream(@RequestParam long size, @RequestParam String stubId) {
        return (StreamingResponseBody) out -> new Report(size, stubId).transferTo(out);
    }
}
