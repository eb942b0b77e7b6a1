package dev.idem.servers;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** One PostgreSQL, MariaDB or MySQL server, with its default durability. Its user is {@link #USER}, with no password. */
public final class Database implements AutoCloseable {

    public static final String USER = "root";

    private final String scheme;
    private final String adminDatabase;
    private final int port;
    private final Daemon daemon;
    private final AtomicInteger databases = new AtomicInteger();

    private Database(String scheme, String adminDatabase, int port, Path folder, List<String> command) {
        this.scheme = scheme;
        this.adminDatabase = adminDatabase;
        this.port = port;
        this.daemon = new Daemon(folder, command, Map.of(), () -> {
            execute(url(adminDatabase), "SELECT 1");
            return true;
        });
    }

    public static Database postgresql() {
        Path folder = Machine.scratch("postgresql");
        String data = folder.resolve("data").toString();
        int port = Machine.freePort();
        Path programs;
        try {
            programs = Path.of(Machine.program("initdb")).toRealPath();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        Machine.run(Machine.unprivileged(
                folder,
                programs.toString(),
                "-D",
                data,
                "-U",
                USER,
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--no-locale",
                "--no-sync"));
        List<String> command = Machine.unprivileged(
                folder,
                programs.resolveSibling("postgres").toString(),
                "-D",
                data,
                "-h",
                Machine.LOOPBACK,
                "-p",
                String.valueOf(port),
                "-k",
                "",
                "-N",
                "300");
        return new Database("postgresql", "postgres", port, folder, command);
    }

    /** Starts MariaDB, with further options such as {@code --log-bin}. */
    public static Database mariadb(String... options) {
        return ofMySqlsKind(
                "mariadb",
                List.of(
                        Machine.program("mariadb-install-db"),
                        "--auth-root-authentication-method=normal",
                        "--skip-test-db"),
                Stream.concat(Stream.of(Machine.program("mariadbd")), Stream.of(options))
                        .toList());
    }

    /** Starts the MySQL that the system property {@code mysql.program} names. The mysqld on the PATH may be MariaDB. */
    public static Database mysql() {
        String program = requireNonNull(
                System.getProperty("mysql.program"),
                "Set mysql.program to the path of mysqld, or run ./dev real-servers");
        // An emulator has no native asynchronous I/O. Without TLS, a FaultyLink can read the statements.
        String portable = "--innodb-use-native-aio=0";
        return ofMySqlsKind(
                "mysql",
                List.of(program, portable, "--initialize-insecure"),
                List.of(program, portable, "--mysqlx=0", "--tls-version="));
    }

    private static Database ofMySqlsKind(String scheme, List<String> installer, List<String> server) {
        Path folder = Machine.scratch(scheme);
        int port = Machine.freePort();
        // These must come first after the program's name.
        List<String> common = List.of(
                "--no-defaults", "--datadir=" + folder.resolve("data"), "--user=" + System.getProperty("user.name"));
        List<String> install = new ArrayList<>(installer);
        install.addAll(1, common);
        Machine.run(install);
        List<String> command = new ArrayList<>(server);
        command.addAll(1, common);
        command.addAll(List.of(
                "--bind-address=" + Machine.LOOPBACK,
                "--port=" + port,
                "--socket=" + folder.resolve("socket"),
                "--max-connections=300"));
        return new Database(scheme, "mysql", port, folder, command);
    }

    /** Starts PgBouncer in transaction mode in front of this server. */
    public Daemon pgBouncer(int listenPort) {
        Path folder = Machine.scratch("pgbouncer");
        Machine.write(folder.resolve("users"), "\"" + USER + "\" \"\"\n");
        Machine.write(
                folder.resolve("ini"),
                String.join(
                        "\n",
                        "[databases]",
                        "* = host=" + Machine.LOOPBACK + " port=" + port,
                        "[pgbouncer]",
                        "listen_addr = " + Machine.LOOPBACK,
                        "listen_port = " + listenPort,
                        "unix_socket_dir =",
                        "auth_type = trust",
                        "auth_file = " + folder.resolve("users"),
                        "pool_mode = transaction",
                        "ignore_startup_parameters = extra_float_digits"));
        List<String> command = Machine.unprivileged(
                folder, Machine.program("pgbouncer"), folder.resolve("ini").toString());
        return new Daemon(folder, command, Map.of(), () -> Daemon.listens(listenPort));
    }

    /** Creates an empty database, and returns its JDBC URL. */
    public String create() {
        String name = "test" + databases.incrementAndGet();
        execute(url(adminDatabase), "CREATE DATABASE " + name);
        return url(name);
    }

    /** Changes a JDBC URL of this server so that it connects through the proxy on the given port. */
    public String through(int proxyPort, String url) {
        return url.replace(":" + port + "/", ":" + proxyPort + "/");
    }

    /** Stops the server without a checkpoint, so that it has to recover from its log, and starts it again. */
    public void crash() {
        if (scheme.equals("postgresql")) {
            // Unlike SIGKILL, SIGQUIT also ends PostgreSQL's worker processes and frees their shared memory.
            daemon.signal("QUIT");
            daemon.awaitExit();
        }
        daemon.restart();
    }

    public int port() {
        return port;
    }

    public long pid() {
        return daemon.pid();
    }

    public static void execute(String url, String... statements) {
        try (Connection connection = DriverManager.getConnection(url, USER, "");
                Statement statement = connection.createStatement()) {
            for (String sql : statements) {
                statement.execute(sql);
            }
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    @Override
    public void close() {
        daemon.close();
    }

    private String url(String database) {
        return "jdbc:" + scheme + "://" + Machine.LOOPBACK + ":" + port + "/" + database;
    }
}
