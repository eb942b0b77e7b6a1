package dev.idem.it.routing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.Idem;
import dev.idem.SetupException;
import dev.idem.TokenService;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Output;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.servers.Daemon;
import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInterceptor;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DelegatingDataSource;

/** A wrapper around a PostgreSQL pool, of which Idem cannot tell whether it chooses schemas or only traces. */
@Tag("once")
@Tag("patient")
class WrapperTest {

    @RegisterExtension
    final Output log = new Output();

    private final String url = Servers.POSTGRESQL.get().create();
    private final List<String> traced = new CopyOnWriteArrayList<>();

    @Test
    void aPoolThatSetsItsSchemaWithoutAutoCommitKeepsIt() {
        Database.execute(url, "CREATE SCHEMA shop");
        try (HikariDataSource pool = Sql.pool(url)) {
            pool.setSchema("shop");
            pool.setAutoCommit(false);
            try (App app = start(pool)) {
                pool.getHikariPoolMXBean().softEvictConnections();

                String schema = app.bean(Idem.class)
                        .guard("op", "1")
                        .call(
                                String.class,
                                () -> app.transactions()
                                        .execute(status -> app.bean(JdbcTemplate.class)
                                                .queryForObject("SELECT current_schema()", String.class)));

                assertThat(schema).isEqualTo("shop");
            }
        }
    }

    @Test
    void behindPgBouncerTheSearchForTablesSetsNoSearchPath() {
        Database.execute(url, "CREATE SCHEMA other");
        new Setup()
                .with("jdbc")
                .withoutWeb()
                .set("spring.datasource.url", url + "?currentSchema=other")
                .start()
                .close();
        Database server = Servers.POSTGRESQL.get();
        int port = Machine.freePort();
        try (Daemon unused = server.pgBouncer(port);
                HikariDataSource pool = Sql.pool(server.through(port, url) + "?prepareThreshold=0");
                App app = start(pool)) {
            assertThat(app.bean(Idem.class).keysInDoubt(1)).isEmpty();

            assertThat(traced).isNotEmpty().noneMatch(sql -> sql.contains("set_config('search_path'"));
        }
    }

    @Test
    void aTokenJoinsATransactionWhoseSearchPathOnlyNamesTheHomeInOtherWords() throws Exception {
        try (HikariDataSource pool = Sql.pool(url);
                App app = start(pool)) {
            TokenService tokens = app.bean(TokenService.class);
            String token = tokens.createToken("alice");

            Route.on(
                    "public",
                    () -> app.transactions().execute(status -> {
                        tokens.validateAndConsumeToken(token, "alice");
                        status.setRollbackOnly();
                        return null;
                    }));

            assertThatCode(() -> tokens.validateAndConsumeToken(token, "alice")).doesNotThrowAnyException();
        }
    }

    @Test
    void aSchemaThatDoesNotExistIsNotRemembered() {
        try (HikariDataSource pool = Sql.pool(url);
                App app = start(pool)) {
            Idem idem = app.bean(Idem.class);
            assertThatThrownBy(() ->
                            Route.on("nobody", () -> idem.guard("op", "1").call(String.class, () -> "ran")))
                    .isInstanceOf(SetupException.class);

            assertThat(idem.keysInDoubt(1)).isEmpty();
            assertThat(log.toString()).doesNotContain("cannot be reached");
        }
    }

    private App start(HikariDataSource pool) {
        DataSource wrapper = new DelegatingDataSource(pool) {
            @Override
            public Connection getConnection() throws SQLException {
                Connection connection = super.getConnection();
                if (Route.current() != null) {
                    connection.setSchema(Route.current());
                }
                ProxyFactory tracing = new ProxyFactory(connection);
                tracing.addAdvice((MethodInterceptor) call -> {
                    if (call.getMethod().getName().equals("prepareStatement")) {
                        traced.add((String) call.getArguments()[0]);
                    }
                    return call.proceed();
                });
                return (Connection) tracing.getProxy();
            }
        };
        return new Setup().with("jdbc").withoutWeb().bean("dataSource", wrapper).start();
    }
}
