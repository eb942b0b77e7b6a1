package dev.idem.it.upgrade;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import java.io.IOException;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.jdbc.core.JdbcTemplate;

/** Copies the records of an application's store to lines of text, and back. Times are left out. */
final class StoredRecords {

    private static final HexFormat HEX = HexFormat.of();

    /** Where the owner stands in the hex of a Redis record. It is random, so it is replaced. */
    private static final String OWNER = "^(.{4}).{16}";

    private StoredRecords() {}

    /** Returns the lines that commit a95963c wrote into this kind of store. */
    static List<String> ofFirstRelease(Backend backend) throws IOException {
        return new ClassPathResource(fileOf(backend))
                .getContentAsString(UTF_8)
                .lines()
                .toList();
    }

    static String fileOf(Backend backend) {
        return "format-1/" + backend.name().toLowerCase(Locale.ROOT) + ".txt";
    }

    /** The store must hold nothing but finished records of the application. */
    static List<String> read(App app, Backend backend) {
        if (backend.isDatabase()) {
            return app
                    .bean(JdbcTemplate.class)
                    .query(
                            "SELECT id, version, state, content, reader, result FROM idem_record",
                            (row, number) -> String.join(
                                    " ",
                                    HEX.formatHex(row.getBytes(1)),
                                    row.getString(2),
                                    row.getString(3),
                                    HEX.formatHex(row.getBytes(4)),
                                    HEX.formatHex(row.getBytes(5)),
                                    HEX.formatHex(row.getBytes(6))))
                    .stream()
                    .sorted()
                    .toList();
        }
        try (RedisConnection redis = app.bean(RedisConnectionFactory.class).getConnection()) {
            return redis.keyCommands().keys(("idem:" + "?".repeat(22)).getBytes(UTF_8)).stream()
                    .map(key -> new String(key, UTF_8) + " "
                            + HEX.formatHex(redis.stringCommands().get(key)).replaceFirst(OWNER, "$1" + "05".repeat(8)))
                    .sorted()
                    .toList();
        }
    }

    static void write(App app, Backend backend, List<String> lines) {
        for (String line : lines) {
            String[] parts = line.split(" ", -1);
            if (backend.isDatabase()) {
                app.bean(JdbcTemplate.class)
                        .update(
                                "INSERT INTO idem_record (id, version, state, content, reader, result, owner, expires_at, lease_until) VALUES (?, ?, ?, ?, ?, ?, 5, ?, 0)",
                                HEX.parseHex(parts[0]),
                                Integer.parseInt(parts[1]),
                                parts[2],
                                HEX.parseHex(parts[3]),
                                HEX.parseHex(parts[4]),
                                HEX.parseHex(parts[5]),
                                1L << 50);
                continue;
            }
            try (RedisConnection redis = app.bean(RedisConnectionFactory.class).getConnection()) {
                redis.stringCommands().setEx(parts[0].getBytes(UTF_8), 600, HEX.parseHex(parts[1]));
            }
        }
    }
}
