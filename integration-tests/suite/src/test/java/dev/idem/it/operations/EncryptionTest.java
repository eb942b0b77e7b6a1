package dev.idem.it.operations;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Setup;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import java.util.Base64;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.jdbc.core.JdbcTemplate;

@Tag("wide")
class EncryptionTest {
    private static final String OLD =
            Base64.getEncoder().encodeToString("o".repeat(32).getBytes(US_ASCII));
    private static final String NEW =
            Base64.getEncoder().encodeToString("n".repeat(32).getBytes(US_ASCII));

    private final Setup setup = Backend.POSTGRESQL.setup(Handlers.class);

    @Test
    void resultsAreUnreadableInTheStoreAndOpenUnderEveryListedKeyAndNoOther() {
        Stub plain = Stub.plain();
        Stub sealed = Stub.plain();
        with("", app -> send(app, plain));
        with(OLD, app -> {
            String secret = send(app, sealed).field("id");
            assertThat(app.bean(JdbcTemplate.class)
                            .queryForList("SELECT encode(result, 'escape') FROM idem_record", String.class))
                    .hasSize(2)
                    .noneMatch(stored -> stored.contains(secret));
        });

        with(
                NEW + ", " + OLD,
                app -> assertThat(Stream.of(plain, sealed)
                                .map(stub -> send(app, stub).outcome()))
                        .containsOnly("201 replayed"));
        for (String keys : List.of(NEW, "")) {
            with(keys, app -> assertThat(send(app, sealed).outcome()).isEqualTo("409 duplicate"));
        }
        assertThat(sealed.runs()).isEqualTo(1);
    }

    @Test
    void aResultThatIsMovedToAnotherRecordOrCutIsNeitherReplayedNorRunAgain() {
        with(NEW, app -> {
            List<Stub> stubs = List.of(Stub.plain(), Stub.plain());
            stubs.forEach(stub -> send(app, stub));
            for (String value :
                    List.of("(SELECT result FROM idem_record o WHERE o.id <> r.id)", "substring(result, 1, 5)")) {
                app.bean(JdbcTemplate.class).update("UPDATE idem_record r SET result = " + value);

                assertThat(stubs.stream().map(stub -> send(app, stub).outcome() + stub.runs()))
                        .containsOnly("409 duplicate1");
            }
        });
    }

    @ParameterizedTest
    @CsvSource({"c2hvcnQ=, 32 bytes", "not base64!, not Base64"})
    void aBadKeyStopsStartUpWithoutBeingPrinted(String key, String cause) {
        assertThat(new Setup()
                        .withoutWeb()
                        .set("idem.store", "memory")
                        .set("idem.encryption-keys", key)
                        .startupFailure())
                .hasMessageContaining(cause)
                .hasMessageNotContaining(key);
    }

    private void with(String keys, Consumer<App> check) {
        try (App app = setup.set("idem.encryption-keys", keys).start()) {
            check.accept(app);
        }
    }

    private static Http.Reply send(App app, Stub stub) {
        return app.keyed("/own-transaction", stub).send();
    }
}
