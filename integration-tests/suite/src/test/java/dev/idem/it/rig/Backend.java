package dev.idem.it.rig;

import dev.idem.servers.Database;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The store that a test application uses, together with the database that holds its {@link Effects}. */
public enum Backend {
    MEMORY("memory", Servers::h2),
    REDIS("redis", () -> Servers.POSTGRESQL.get().create()),
    POSTGRESQL("jdbc", () -> Servers.POSTGRESQL.get().create()),
    MARIADB("jdbc", () -> Servers.MARIADB.get().create()),
    H2("jdbc", Servers::h2),
    /** Used only if {@code -Dstores} names it, since {@code ./dev test} does not install it. */
    MYSQL("jdbc", () -> Servers.MYSQL.get().create());

    private final String store;

    @SuppressWarnings("ImmutableEnumChecker")
    private final Supplier<String> database;

    Backend(String store, Supplier<String> database) {
        this.store = store;
        this.database = database;
    }

    /** Returns the backends that {@code -Dstores=REDIS,H2} names, or all but MySQL if it is not set. */
    static Stream<Backend> chosen() {
        String names = System.getProperty("stores", "");
        return names.isEmpty()
                ? Stream.of(values()).filter(backend -> backend != MYSQL)
                : Stream.of(names.split(",", -1)).map(Backend::valueOf);
    }

    /** Returns the databases that {@code ./dev test} installs, or MySQL alone if {@code -Dstores} names it. */
    static Stream<Backend> databases() {
        return chosen().anyMatch(MYSQL::equals) ? Stream.of(MYSQL) : Stream.of(POSTGRESQL, MARIADB, H2);
    }

    /** Returns those of the {@link #databases} that have a server. */
    static Stream<Backend> databaseServers() {
        return databases().filter(backend -> backend != H2);
    }

    public Database server() {
        return switch (this) {
            case POSTGRESQL -> Servers.POSTGRESQL.get();
            case MARIADB -> Servers.MARIADB.get();
            case MYSQL -> Servers.MYSQL.get();
            default -> throw new IllegalStateException(this + " has no database server");
        };
    }

    /** True if Idem's records are in the same database as the application's rows. */
    public boolean isDatabase() {
        return store.equals("jdbc");
    }

    /** Returns the set-up of an application on an empty database and in a namespace of its own. */
    public Setup setup(Class<?>... beans) {
        Setup setup = new Setup(beans)
                .with("jdbc")
                .set("idem.store", store)
                .set("idem.namespace", UUID.randomUUID())
                .set("spring.datasource.url", database.get());
        if (this == REDIS) {
            setup.with("redis").redisAt(Servers.REDIS.get().port());
        }
        return setup;
    }
}
