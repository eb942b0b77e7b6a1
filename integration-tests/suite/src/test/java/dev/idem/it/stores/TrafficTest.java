package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.metrics.IMetricsTracker;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.OnEachDatabase;
import dev.idem.it.rig.Servers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.sql.Connection;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInterceptor;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** What a guarded call costs the store, counted on the wire and by the server. */
@Tag("wide")
class TrafficTest {

    @Test
    void onRedisAFirstCallTakesTwoRoundTripsAndAReplayOne() throws IOException {
        try (FaultyLink link = new FaultyLink(Servers.REDIS.get().port());
                App app =
                        Backend.REDIS.setup(Handlers.class).redisAt(link.port()).start()) {
            Http byKey = app.keyed("/own-transaction", Stub.plain());
            Http byToken = app.post("/own-transaction", Stub.plain()).token(app.token("alice"));
            link.takeRoundTrips();

            for (Http request : List.of(byKey, byToken)) {
                assertThat(request.send().outcome()).isEqualTo("201");
                app.awaitCompletions();
                assertThat(link.takeRoundTrips()).isEqualTo(2);
                request.send();
                assertThat(link.takeRoundTrips()).isEqualTo(1);
            }
        }
    }

    @Test
    void waitersOnOneKeyShareTheirLooksAtTheStore() throws IOException {
        Setup setup = Backend.REDIS.setup(Handlers.class);
        try (FaultyLink link = new FaultyLink(Servers.REDIS.get().port());
                App app = setup.redisAt(link.port()).start()) {
            Stub stub = Stub.blocking(run -> {});
            Http order = app.keyed("/no-transaction", stub);
            link.takeRoundTrips();
            List<CompletableFuture<Http.Reply>> replies =
                    Stream.generate(order::start).limit(30).toList();
            stub.awaitEntered();
            // That time passes with no poll is what is tested.
            Machine.sleep(1000);

            assertThat(link.takeRoundTrips()).isEqualTo(1);
            stub.unblock();
            assertThat(replies).map(reply -> reply.join().status()).containsOnly(201);
        }
    }

    @OnEachDatabase
    void inATransactionAFirstCallAddsTwoStatementsAndNoCommit(Backend backend) {
        Counter counter = new Counter();
        try (App app = backend.setup(Handlers.class, Counting.class)
                .bean("counter", counter)
                .start()) {
            Http byKey = app.keyed("/own-transaction", Stub.plain());
            Http byToken = app.post("/own-transaction", Stub.plain()).token(app.token("alice"));

            assertThat(counter.of(app.post("/unguarded", Stub.plain())))
                    .containsExactly("connect", "execute", "commit");
            for (Http request : List.of(byKey, byToken)) {
                assertThat(counter.of(request)).containsExactly("connect", "execute", "execute", "execute", "commit");
            }
        }
    }

    @Test
    void aRecordWithASmallResponseTakesUnder250BytesOfRedis() {
        try (RedisServer redis = new RedisServer();
                App app = Backend.REDIS.setup(Small.class).redisAt(redis.port()).start()) {
            assertThat(app.keyed("/small", Stub.plain()).send().body()).hasSize(34);
            app.awaitCompletions();

            assertThat(redis.recordKeys()).hasSize(1);
            assertThat(Integer.parseInt(
                            redis.cli("MEMORY", "USAGE", redis.recordKeys().get(0))))
                    .isLessThanOrEqualTo(250);
        }
    }

    @RestController
    static class Small {
        @PostMapping("/small")
        @Idempotent
        Map<String, String> small() {
            return Map.of("id", "x".repeat(25));
        }
    }

    static class Counter {
        private final List<String> calls = new CopyOnWriteArrayList<>();

        List<String> of(Http request) {
            calls.clear();
            assertThat(request.send().status()).isLessThan(300);
            return calls;
        }

        @SuppressWarnings("unchecked")
        <T> T around(T target, Class<?> type) {
            ProxyFactory proxy = new ProxyFactory(type, (MethodInterceptor) call -> {
                String name = call.getMethod().getName();
                if (name.startsWith("execute") || name.equals("commit")) {
                    calls.add(name.replaceAll("execute.*", "execute"));
                }
                Object result = call.proceed();
                Class<?> returned = call.getMethod().getReturnType();
                return returned == Connection.class || Statement.class.isAssignableFrom(returned)
                        ? around(result, returned)
                        : result;
            });
            proxy.setTarget(target);
            return (T) proxy.getProxy();
        }
    }

    /** It counts beneath the pool, since Idem must ask a wrapper around the pool which schema it has chosen. */
    static class Counting {
        @Bean
        static BeanPostProcessor countingDataSource(Counter counter) {
            return new BeanPostProcessor() {
                @Override
                public Object postProcessAfterInitialization(Object bean, String name) {
                    if (bean instanceof HikariDataSource pool) {
                        pool.setDataSource(
                                counter.around(new DriverManagerDataSource(pool.getJdbcUrl()), DataSource.class));
                        pool.setMetricsTrackerFactory((poolName, statistics) -> new IMetricsTracker() {
                            @Override
                            public void recordConnectionAcquiredNanos(long nanos) {
                                counter.calls.add("connect");
                            }
                        });
                    }
                    return bean;
                }
            };
        }
    }
}
