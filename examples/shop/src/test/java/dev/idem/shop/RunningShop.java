package dev.idem.shop;

import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Http;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import dev.idem.store.Store;
import java.util.UUID;
import javax.sql.DataSource;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.simple.JdbcClient;

/** The shop on a database of its own, in one of its profiles. */
final class RunningShop implements AutoCloseable {

    final RedisServer redis = new RedisServer();
    final ConfigurableApplicationContext context;
    final int port = Machine.freePort();

    /** The database is in memory, where transactions overlap as they do on a server, unless the profile is "file". */
    RunningShop(String profile, Class<?>... testBeans) {
        String database =
                profile.equals("file") ? "file:" + Machine.scratch("shop") + "/shop" : "mem:" + UUID.randomUUID();
        context = new SpringApplicationBuilder(Shop.class)
                .sources(testBeans)
                .run(
                        "--spring.profiles.active=" + profile,
                        "--server.port=" + port,
                        // Idem looks for unfinished payments every tenth of this.
                        "--idem.lease=5s",
                        "--spring.artemis.embedded.persistent=false",
                        "--spring.datasource.url=jdbc:h2:" + database + ";LOCK_TIMEOUT=10000",
                        "--spring.data.redis.port=" + redis.port());
    }

    Http get(String user, String path) {
        return Http.get(port, path).user(user);
    }

    Http post(String user, String path) {
        return Http.post(port, path).user(user);
    }

    String token(String user) {
        return get(user, "/idempotent-token").send().field("token");
    }

    int count(String table) {
        return JdbcClient.create(context.getBean(DataSource.class))
                .sql("SELECT COUNT(*) FROM " + table)
                .query(Integer.class)
                .single();
    }

    void execute(String sql) {
        context.getBean(JdbcTemplate.class).execute(sql);
    }

    /** As if every record had expired, or Redis had lost its data. */
    void forgetRecords() {
        redis.cli("FLUSHALL");
        if (context.getBean(Store.class) instanceof JdbcStore) {
            execute("DELETE FROM idem_record");
        }
    }

    @Override
    public void close() {
        context.close();
        redis.close();
    }
}
