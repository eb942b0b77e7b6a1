package dev.idem.it.rig;

import dev.idem.servers.Database;
import dev.idem.servers.RedisServer;
import java.util.UUID;
import java.util.function.Supplier;
import org.springframework.util.function.SingletonSupplier;

/** The servers that tests share, each started when it is first needed. */
public final class Servers {

    public static final Supplier<RedisServer> REDIS = SingletonSupplier.of(RedisServer::new);
    public static final Supplier<Database> POSTGRESQL = SingletonSupplier.of(Database::postgresql);
    public static final Supplier<Database> MARIADB = SingletonSupplier.of(Database::mariadb);
    public static final Supplier<Database> MYSQL = SingletonSupplier.of(Database::mysql);

    private Servers() {}

    public static String h2() {
        return "jdbc:h2:mem:" + UUID.randomUUID();
    }
}
