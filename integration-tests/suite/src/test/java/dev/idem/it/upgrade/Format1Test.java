package dev.idem.it.upgrade;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Caller;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spi.Policy;
import dev.idem.spi.Reply;
import dev.idem.spi.Task;
import dev.idem.store.Digest;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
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

    /** The calls a1 and a2 had the one key a in format 1, and so on. */
    @ParameterizedTest
    @EnumSource(names = {"REDIS", "POSTGRESQL", "MARIADB", "H2"})
    void aBatchSkipsWhatFormat1HasDoneAndRunsEachOtherKeyOnce(Backend backend) throws Throwable {
        try (App app = backend.setup().withoutWeb().start()) {
            Engine engine = app.bean(Idem.class).engine();
            assertThat(runBatch(engine, "a")).containsExactly("a");

            assertThat(runBatch(engine, "b1", "a1", "b2", "c1", "b1")).containsExactly("b1", "b2", "c1");
            assertThat(runBatch(engine, "b2", "b3", "c1", "a2")).containsExactly("b3");
            assertThatThrownBy(() -> runBatch(engine, "b")).isInstanceOf(IdemException.InProgress.class);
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

    /** Returns the keys that were run. */
    private static List<String> runBatch(Engine engine, String... keys) throws Throwable {
        Policy policy = engine.defaultPolicy().waitingAtMost(Duration.ZERO);
        List<Call> calls = Stream.of(keys)
                .map(key -> new Call("batch", Call.Kind.BUSINESS_KEY, key, Caller.NONE, Digest.NONE, policy, false)
                        .withFormat1(new Call.Format1("batch", key.substring(0, 1), () -> Digest.NONE)))
                .toList();
        List<String> run = new ArrayList<>();
        engine.execute(calls, new Task() {
                    @Override
                    public Mode mode() {
                        return Mode.BATCH;
                    }

                    @Override
                    public Object work(List<Integer> newCalls) {
                        return run.addAll(
                                newCalls.stream().map(index -> keys[index]).toList());
                    }

                    @Override
                    public Reply replyToResult(Object result, boolean committing) {
                        return Reply.NO_RESULT;
                    }
                })
                .<Throwable>get();
        return run;
    }
}
