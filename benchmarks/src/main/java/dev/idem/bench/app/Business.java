package dev.idem.bench.app;

import dev.idem.TokenService;
import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.LongAdder;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** The work that every contender guards. It is as small as it can be, so that the guard's cost shows. */
public class Business {

    public static final LongAdder RUNS = new LongAdder();

    public record Receipt(long id, String status) {}

    private final JdbcTemplate jdbc;

    private final TokenService tokens;

    Business(JdbcTemplate jdbc, TokenService tokens) {
        this.tokens = tokens;
        this.jdbc = jdbc;
        jdbc.execute("CREATE TABLE IF NOT EXISTS purchase (ref VARCHAR(64))");
    }

    public static Receipt work() {
        RUNS.increment();
        return new Receipt(12_345_678, "CREATED");
    }

    @Idempotent(key = "#key")
    public Receipt guarded(String key) {
        return work();
    }

    @Idempotent(key = "#key")
    public reactor.core.publisher.Mono<Receipt> later(String key) {
        return reactor.core.publisher.Mono.fromSupplier(Business::work);
    }

    @Idempotent(key = "#key", ignore = "work", waitFor = "30s")
    public CompletableFuture<Receipt> pending(String key, CompletableFuture<Receipt> work) {
        return work;
    }

    @Idempotent(key = "#key")
    public List<Receipt> echo(String key, List<Receipt> lines) {
        work();
        return lines;
    }

    @Idempotent(key = "#key", content = "#lines")
    public List<Receipt> echoWithContent(String key, List<Receipt> lines) {
        return echo(key, lines);
    }

    @Idempotent(from = Idempotent.From.ARGUMENTS, onDuplicate = Idempotent.OnDuplicate.REPLAY)
    public List<Receipt> echoByArguments(String key, List<Receipt> lines) {
        return echo(key, lines);
    }

    public Receipt token(String user) {
        tokens.validateAndConsumeToken(tokens.createToken(user), user);
        return work();
    }

    @DistributedLock(key = "#key")
    public Receipt locked(String key) {
        return work();
    }

    @Transactional
    public Receipt insert(String key) {
        jdbc.update("INSERT INTO purchase VALUES (?)", key);
        return work();
    }

    @Idempotent(key = "#key")
    @Transactional
    public Receipt guardedInsert(String key) {
        return insert(key);
    }

    @Idempotent(key = "#key")
    @Transactional
    public void guardedInsertWithoutResult(String key) {
        insert(key);
    }

    public static void require(boolean expected) {
        if (!expected) {
            throw new IllegalStateException("A contender got another answer from its store than it should");
        }
    }
}
