package dev.idem.it.stores;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.TokenService;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.jdbc.JdbcStore;
import dev.idem.servers.Http;
import dev.idem.spi.DownstreamKeys;
import dev.idem.spi.content.Digester;
import dev.idem.spring.Idempotent;
import dev.idem.store.Digest;
import dev.idem.store.Store;
import java.nio.ByteBuffer;
import java.util.Base64;
import java.util.HexFormat;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Format 1, worked out from docs/storage.md. Every release must open these records, so never change the constants. */
@Tag("wide")
class StoredFormatTest {

    private static final HexFormat HEX = HexFormat.of();
    private static final String NO_READER = "00".repeat(16);

    private record Stored(String id, String content, String result) {}

    private static final Stored RESPONSE = new Stored(
            "ce2a088fd9654e15b88fcadf00d46019",
            "ffaa26ef079ef8defa2a30ddfe215038",
            "4800c93d000c436f6e74656e742d5479706500106170706c69636174696f6e2f6a736f6e005b315d");
    private static final Stored VALUE =
            new Stored("d4197ffc8737b9f1134f75d2530bc840", "8317d81466c600be315d9d63de41cf2c", "5637");
    private static final String TOKEN = "251b557650d65def37253a82e7128e10";
    private static final String LOCK = "481e4e491725063194de1625cc5aeb62";

    @RestController
    static class Golden {
        @PostMapping("/golden")
        @Idempotent
        void order() {
            throw new AssertionError("It ran again");
        }

        @Idempotent(key = "#key")
        public int pay(String key, Map<String, String> details) {
            throw new AssertionError("It ran again");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB", "H2"})
    void recordsOfTheFirstReleaseStillOpen(Backend backend) {
        try (App app =
                backend.setup(Golden.class).set("idem.namespace", "golden").start()) {
            put(app, RESPONSE.id, "D", RESPONSE.content, RESPONSE.result);
            put(app, VALUE.id, "D", VALUE.content, VALUE.result);
            put(app, TOKEN, "I", NO_READER, "");
            // On Redis the rest of a running record: no time in doubt, no ttl, no token, no label.
            put(app, LOCK, "R", NO_READER, backend == Backend.REDIS ? "00".repeat(24) + "0a0a0a" : "");

            Http.Reply replay = Http.post(app.port(), "/golden?q=1")
                    .user("alice")
                    .key("k")
                    .json("{'b':'é','a':[1.50,true,null]}")
                    .send();

            assertThat(replay.toString()).isEqualTo("201 replayed [1]");
            assertThat(replay.header("Content-Type")).isEqualTo("application/json");
            assertThat(app.bean(Golden.class).pay("k", Map.of("long", "x".repeat(300))))
                    .isEqualTo(7);
            app.bean(TokenService.class).validateAndConsumeToken("t".repeat(24), "alice");
            assertThatThrownBy(() -> app.bean(Idem.class).lock("name", "k").run(() -> {}))
                    .isInstanceOf(IdemException.Locked.class);
        }
    }

    /** The bytes and the key were worked out from docs/storage.md, by other programs than Idem. */
    @Test
    void anEncryptedResultStillOpensAndDerivedKeysStayTheSame() {
        String key = Base64.getEncoder().encodeToString("k".repeat(32).getBytes(US_ASCII));
        try (App app = Backend.H2
                .setup(Golden.class)
                .set("idem.namespace", "golden")
                .set("idem.encryption-keys", key)
                .start()) {
            put(app, VALUE.id, "D", VALUE.content, "5801010101010101010101010100c331ed34147b0e21bec09c5fc6bc35a339");

            assertThat(app.bean(Golden.class).pay("k", Map.of("long", "x".repeat(300))))
                    .isEqualTo(7);
        }
        DownstreamKeys requests = new DownstreamKeys(
                step -> Digester.derivedKey(Digest.read(ByteBuffer.wrap(HEX.parseHex(VALUE.id))), step));
        assertThat(requests.keyFor("POST /charges", "")).isEqualTo("bc7fb8f8-a357-4d11-99bd-91587c4984b4");
    }

    private static void put(App app, String id, String state, String content, String rest) {
        if (app.bean(Store.class) instanceof JdbcStore) {
            app.bean(JdbcTemplate.class)
                    .update(
                            "INSERT INTO idem_record (id, version, state, expires_at, lease_until, owner, content, reader, result) VALUES (?, 1, ?, ?, ?, 5, ?, ?, ?)",
                            HEX.parseHex(id),
                            state,
                            1L << 50,
                            1L << 50,
                            HEX.parseHex(content),
                            HEX.parseHex(NO_READER),
                            HEX.parseHex(rest));
            return;
        }
        String value = "01" + HEX.formatHex(state.getBytes(US_ASCII))
                + (state.equals("I") ? "" : "0000000000000005" + content + NO_READER + rest);
        String key = "idem:" + Base64.getUrlEncoder().withoutPadding().encodeToString(HEX.parseHex(id));
        try (RedisConnection redis = app.bean(RedisConnectionFactory.class).getConnection()) {
            redis.stringCommands().set(key.getBytes(US_ASCII), HEX.parseHex(value));
            redis.keyCommands().expire(key.getBytes(US_ASCII), 600);
        }
    }
}
