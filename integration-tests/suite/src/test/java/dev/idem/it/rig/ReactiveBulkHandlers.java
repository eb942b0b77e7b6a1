package dev.idem.it.rig;

import dev.idem.spring.Idempotent;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** The {@link BulkHandlers} that are particular to WebFlux. */
@RestController
class ReactiveBulkHandlers extends BulkHandlers {
    ReactiveBulkHandlers(JdbcTemplate jdbc) {
        super(jdbc);
    }

    @PostMapping("/plain/count")
    Mono<String> count(@RequestBody Flux<DataBuffer> body) {
        return body.reduce(0L, (sum, buffer) -> {
                    int length = buffer.readableByteCount();
                    DataBufferUtils.release(buffer);
                    return sum + length;
                })
                .map(sum -> "bytes: " + sum);
    }

    @PostMapping("/count")
    @Idempotent
    Mono<String> guardedCount(@RequestBody Flux<DataBuffer> body) {
        return count(body);
    }

    @PostMapping("/ignore")
    @Idempotent
    void ignore(@RequestParam(defaultValue = "") String stubId) throws Exception {
        Stub.run(stubId);
    }

    @PostMapping("/write")
    @Idempotent
    Mono<Void> write(@RequestParam long size, @RequestParam String stubId, ServerHttpResponse response) {
        return response.writeWith(report(size, stubId, response));
    }

    @PostMapping("/chunks")
    @Idempotent
    Mono<Void> chunks(@RequestParam long size, @RequestParam String stubId, ServerHttpResponse response) {
        return response.writeWith(report(size, stubId, response).onErrorMap(Broken::new));
    }

    @ExceptionHandler
    String answer(Broken failure) {
        return "failed";
    }

    static final class Broken extends RuntimeException {
        private static final long serialVersionUID = 1L;

        Broken(Throwable cause) {
            super(cause);
        }
    }

    @PostMapping("/write-in-transaction")
    @Idempotent
    @Transactional
    void writeInTransaction(
            @RequestParam long size,
            @RequestParam String stubId,
            @RequestHeader(defaultValue = "1") int rows,
            ServerHttpResponse response) {
        insert(stubId, rows);
        write(size, stubId, response).block();
    }

    private static Flux<DataBuffer> report(long size, String stubId, ServerHttpResponse response) {
        return DataBufferUtils.readInputStream(() -> new Report(size, stubId), response.bufferFactory(), 4096)
                .subscribeOn(Schedulers.boundedElastic());
    }
}
