package dev.idem.it.outbox;

import static dev.idem.it.outbox.Sender.job;
import static org.assertj.core.api.Assertions.assertThat;

import com.alibaba.druid.pool.DruidDataSource;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Daemon;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import dev.idem.test.Race;
import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;

/** Each statement of the outbox, through pools and proxies and under settings that are not the defaults. */
@Tag("soak")
@Timeout(90)
class OutboxConnectionsTest {

    @RegisterExtension
    final Output output = new Output();

    static class Druid {
        @Bean
        DruidDataSource dataSource(@Value("${spring.datasource.url}") String url) throws SQLException {
            DruidDataSource pool = new DruidDataSource();
            pool.setUrl(url);
            pool.setUsername(Database.USER);
            pool.setFilters("wall");
            return pool;
        }
    }

    @OnEachDatabase
    void itWorksThroughDruidsWallFilter(Backend backend) {
        Setup setup = backend.setup(Druid.class);
        if (backend == Backend.H2) {
            // The filter cannot parse H2's identity column, so the manual says to run the script by hand.
            Database.execute(
                    setup.get("spring.datasource.url"),
                    "SET DB_CLOSE_DELAY -1",
                    "RUNSCRIPT FROM 'classpath:dev/idem/jdbc/work-h2.sql'");
        }
        assertWorks(setup);
    }

    @OnEachDatabase
    void itWorksWhereEachTransactionIsSerializable(Backend backend) {
        assertWorks(backend.setup().set("spring.datasource.hikari.transaction-isolation", "TRANSACTION_SERIALIZABLE"));
    }

    @OnEachDatabase
    void itWorksWithoutAutoCommit(Backend backend) {
        Setup setup = backend.setup().set("spring.datasource.hikari.auto-commit", false);
        if (backend == Backend.POSTGRESQL) {
            Database.execute(
                    setup.get("spring.datasource.url"), "CREATE TABLE effect (stub_id VARCHAR(64), id VARCHAR(64))");
        }
        assertWorks(setup);
    }

    @Test
    void itWorksBehindPgBouncer() {
        Database server = Servers.POSTGRESQL.get();
        Setup setup = Backend.POSTGRESQL.setup();
        int port = Machine.freePort();
        try (Daemon bouncer = server.pgBouncer(port)) {
            assertWorks(setup.set(
                    "spring.datasource.url",
                    server.through(port, setup.get("spring.datasource.url")) + "?prepareThreshold=0"));
            assertThat(bouncer.output()).contains("login attempt");
        }
    }

    private void assertWorks(Setup setup) {
        setup.add(Receivers.class).withoutWeb().set("idem.lease", "2s");
        try (Sender sender = new Sender(setup.start())) {
            Stub renewed = sender.send("plain", Stub.of(run -> Machine.sleep(2_500)));
            Stub slow = sender.send("transactional", Stub.blocking(run -> {}), "slow");
            slow.awaitEntered();
            Stub many = Stub.plain();
            sender.commit(outbox ->
                    IntStream.range(0, 101).forEach(i -> outbox.add("transactional", job(many), "key " + i % 5)));
            Race.of(4, thread -> {
                for (int i = 0; i < 10; i++) {
                    sender.send("transactional", many);
                    sender.send("transactional", many, i % 2 == 0 ? "slow" : "busy");
                }
                return thread;
            });
            Machine.until("all but those behind the slow one", () -> many.runs() >= 161);
            slow.unblock();
            sender.drain();

            sender.send("plain", Stub.of(run -> {
                throw new IOException("down");
            }));
            sender.age();
            Machine.until("it to be parked", () -> sender.awaitFailure().isParked());
            assertThat(sender.backlog().retryParked("plain")).isOne();
            Machine.until("it to be parked again", () -> sender.awaitFailure().isParked());
            assertThat(sender.awaitFailure().discard()).isTrue();
            sender.drain();

            assertThat(List.of(
                            renewed.runs(),
                            slow.runs(),
                            many.runs(),
                            sender.app().rows(many)))
                    .containsExactly(1, 1, 181, 181);
            assertThat(output.toString()).doesNotContain("StoreUnavailable");
        }
    }
}
