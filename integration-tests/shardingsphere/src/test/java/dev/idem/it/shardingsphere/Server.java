package dev.idem.it.shardingsphere;

import dev.idem.servers.Database;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.UUID;
import java.util.function.Supplier;
import org.springframework.core.io.ClassPathResource;
import org.springframework.util.function.SingletonSupplier;

/** The servers behind ShardingSphere. MariaDB is reached through MySQL's driver, and with its maxPerformance settings. */
enum Server {
    POSTGRESQL("postgresql", Database::postgresql),
    MARIADB("mysql", Database::mariadb);

    /** Lets ShardingSphere find every table that no other rule names. */
    static final String SINGLE_TABLES = """
            - !SINGLE
              tables: ["*.*"]
            """;

    private final String dialect;

    @SuppressWarnings("ImmutableEnumChecker")
    private final Supplier<Database> running;

    Server(String dialect, Supplier<Database> start) {
        this.dialect = dialect;
        this.running = SingletonSupplier.of(start);
    }

    Database running() {
        return running.get();
    }

    /** Creates an empty database, and returns its URL. */
    String create() {
        String url = running().create();
        return this == MARIADB ? url.replace("jdbc:mariadb", "jdbc:mysql") + "?useConfigs=maxPerformance" : url;
    }

    void createRecordTable(String url) {
        try {
            String script = new ClassPathResource("dev/idem/jdbc/schema-" + dialect + ".sql")
                    .getContentAsString(StandardCharsets.UTF_8);
            Database.execute(url, script.strip().split(";"));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Returns the URL of a new ShardingSphere instance, in which the databases are named ds0, ds1 and so on. */
    static String shardingSphere(String rules, String... urls) {
        StringBuilder yaml = new StringBuilder(
                "databaseName: d" + UUID.randomUUID().toString().replace("-", ""));
        yaml.append("\ndataSources:\n");
        for (int i = 0; i < urls.length; i++) {
            yaml.append("""
                      ds%d:
                        dataSourceClassName: com.zaxxer.hikari.HikariDataSource
                        jdbcUrl: "%s"
                        username: %s
                        password: ""
                        minimumIdle: 0
                        idleTimeout: 10000
                        maximumPoolSize: 20
                    """.formatted(i, urls[i], Database.USER));
        }
        Path file = Machine.scratch("shardingsphere").resolve("config.yaml");
        Machine.write(file, yaml + "rules:\n" + rules);
        return "jdbc:shardingsphere:absolutepath:" + file;
    }
}
