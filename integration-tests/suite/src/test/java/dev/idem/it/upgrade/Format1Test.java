package dev.idem.it.upgrade;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jdbc.core.JdbcTemplate;

/** Opens the records that commit a95963c wrote. {@link SideBySideTest} checks the files against that commit. */
class Format1Test {

    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB", "H2"})
    void eachRecordIsFoundComparedAndReplayedAsItWasMade(Backend backend) throws IOException {
        try (App app = backend.setup(BothReleases.class)
                .set("idem.namespace", "upgrade")
                .set("test.release", "new")
                .start()) {
            StoredRecords.write(app, backend, StoredRecords.ofFirstRelease(backend));

            for (String call : BothReleases.CALLS) {
                assertThat(BothReleases.call(app.port(), call, 1, 10)).as(call).isEqualTo("old");
                assertThat(BothReleases.call(app.port(), call, 1, 11))
                        .as(call)
                        .isEqualTo(call.equals("arguments") ? "new" : "key-reused");
                assertThat(BothReleases.call(app.port(), call, 2, 10)).as(call).isEqualTo("new");
            }
        }
    }

    @Test
    void aLaterCallExtendsThePlaceholderThatItFinds() {
        try (App app =
                Backend.H2.setup(BothReleases.class).set("test.release", "new").start()) {
            JdbcTemplate sql = app.bean(JdbcTemplate.class);
            BothReleases.call(app.port(), "wrapped", 1, 10);
            sql.update(
                    "UPDATE idem_record SET expires_at = expires_at - 60000, lease_until = lease_until - 60000 WHERE state = 'R'");
            long shortened = sql.queryForObject("SELECT expires_at FROM idem_record WHERE state = 'R'", Long.class);

            BothReleases.call(app.port(), "wrapped", 1, 10);

            assertThat(sql.queryForObject("SELECT expires_at FROM idem_record WHERE state = 'R'", Long.class))
                    .isGreaterThanOrEqualTo(shortened + 60_000);
        }
    }

    @Test
    void withFormat1KeysOffACallHoldsOnlyItsOwnId() {
        try (App app = Backend.H2
                .setup(BothReleases.class)
                .set("idem.format1-keys", false)
                .set("test.release", "new")
                .start()) {
            BothReleases.CALLS.forEach(call -> BothReleases.call(app.port(), call, 1, 10));

            assertThat(StoredRecords.read(app, Backend.H2)).hasSameSizeAs(BothReleases.CALLS);
        }
    }
}
