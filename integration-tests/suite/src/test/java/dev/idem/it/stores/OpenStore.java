package dev.idem.it.stores;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.jdbc.JdbcStore;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** A database store, with the application's view of its database. */
public record OpenStore(HikariDataSource pool, JdbcStore store, JdbcTemplate jdbc, TransactionTemplate transaction)
        implements AutoCloseable {

    public static final String NAMESPACE = "suite";
    private static final long DAY = 86_400_000;

    static OpenStore on(HikariDataSource pool) {
        return new OpenStore(
                pool,
                new JdbcStore(pool, new JdbcStore.Options(true, null, null)),
                new JdbcTemplate(pool),
                new TransactionTemplate(new DataSourceTransactionManager(pool)));
    }

    /** Returns claims on random keys of one operation, in the order of their ids. Each has an owner of its own. */
    public static List<Claim> newClaims(int count, long lease) {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        return Stream.generate(() -> new Claim(
                        new Digest(random.nextLong(), random.nextLong()),
                        random.nextLong(),
                        Digest.NONE,
                        Digest.NONE,
                        false,
                        false,
                        new Claim.Times(lease, DAY, DAY),
                        new Label(NAMESPACE, "pay", "", "key")))
                .limit(count)
                .sorted(Comparator.comparing(Claim::id))
                .toList();
    }

    /** Runs the work on a thread that has no transaction, and fails if that blocks. */
    static <T> T elsewhere(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, task -> new Thread(task).start())
                .orTimeout(10, TimeUnit.SECONDS)
                .join();
    }

    <T> T committed(Supplier<T> work) {
        return transaction.execute(status -> work.get());
    }

    @Override
    public void close() {
        store.close();
        pool.close();
    }
}
