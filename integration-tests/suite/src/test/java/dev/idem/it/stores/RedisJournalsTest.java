package dev.idem.it.stores;

import static dev.idem.redis.internal.ScriptCall.NO;
import static dev.idem.redis.internal.ScriptCall.YES;
import static dev.idem.store.Journal.SAME_DUE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.UnfinishedOperation;
import dev.idem.it.rig.RedisClients;
import dev.idem.redis.RedisStore;
import dev.idem.redis.internal.BlockingScriptRunner;
import dev.idem.redis.internal.JournalCodec;
import dev.idem.redis.internal.JournalEntry;
import dev.idem.redis.internal.JournalIndexCodec;
import dev.idem.redis.internal.RedisCommand;
import dev.idem.redis.internal.ScriptCall;
import dev.idem.servers.RedisServer;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.Tally;
import dev.idem.test.Race;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.data.redis.connection.RedisConnection;

/** What journals cost on Redis, and what their index does when writes are lost, late or repeated. */
@Tag("once")
@Timeout(120)
class RedisJournalsTest extends RedisSetups {
    private static final long HOUR = 3_600_000;

    private static RedisServer redis;
    private static RedisClients.Open client;
    private static RedisStore store;
    private static JournalStore journals;

    private final Claim claim = newClaimWithSteps();

    @BeforeAll
    static void start() throws Exception {
        redis = new RedisServer();
        client = RedisClients.LETTUCE.standalone(redis.port());
        store = new RedisStore(client.factory(), RedisStore.Options.DEFAULTS);
        journals = store.journals();
    }

    @AfterAll
    static void stop() throws Exception {
        store.close();
        client.close();
        redis.close();
    }

    @BeforeEach
    void empty() {
        redis.cli("FLUSHALL");
    }

    @Test
    void anotherInstanceGoesOnWhereTheStepsHaveStoppedAndNeverRepeatsAOnceStep() throws Exception {
        List<String> sent = new ArrayList<>();
        Idem first = open(Idem.builder(label.namespace(), store).build());
        Idem second = open(Idem.builder(label.namespace(), store).build());

        assertThatThrownBy(checkout(first, sent, "charge")::call).isInstanceOf(SocketTimeoutException.class);
        assertThatThrownBy(checkout(second, sent, "mail")::call).isInstanceOf(SocketTimeoutException.class);
        assertThatThrownBy(checkout(first, sent, "")::call).isInstanceOf(IdemException.OutcomeUnknown.class);
        UnfinishedOperation stuck = first.backlog().operations(9).get(0);
        assertThat(stuck.finishedSteps()).containsExactly("reserve", "charge");
        assertThat(first.keysInDoubt(9)).hasSize(1);
        assertThat(stuck.settleStep(String.class, "mailed")).isTrue();

        assertThat(checkout(second, sent, "").call()).isEqualTo("reserve charge mailed");
        assertThat(checkout(first, sent, "").call()).isEqualTo("reserve charge mailed");
        assertThat(sent).containsExactly("reserve", sent.get(1), sent.get(1), "mail");
        awaitEmptyIndex();
    }

    @Test
    void anApplicationWithoutStepsGetsNoKeyAndNoCommandForThem() {
        redis.cli("CONFIG", "RESETSTAT");
        Idem idem = open(Idem.builder(label.namespace(), store).build());

        idem.guard("pay", "key").run(() -> {});

        assertThat(idem.backlog().operations(9)).isEmpty();
        assertThat(redis.cli("INFO", "commandstats")).doesNotContain("cmdstat_z");
        assertThat(redis.cli("KEYS", "*journals*")).isEmpty();
    }

    @Test
    void aRecordWithStepsIsNeitherInTheIndexOfOpenKeysNorTakenOverByAPlainClaim() {
        store.claim(claim.lapsed());

        assertThat(store.inDoubt(claim.label().namespace(), 9)).isEmpty();
        assertThat(redis.cli("KEYS", "idem:open:*").lines())
                .singleElement()
                .asString()
                .contains(":journals:");
        assertThat(store.takeOver(repeatOf(claim).with(null), claim.owner())).isFalse();
        assertThat(journals.find(claim.id()).claim().owner()).isEqualTo(claim.owner());
    }

    @Test
    void aRepeatNeitherCarriesALargeJournalBackNorWritesToTheIndex() {
        store.claim(claim);
        journals.save(claim, claim.journal().next(false, SAME_DUE, new byte[1 << 20]));
        redis.cli("CONFIG", "RESETSTAT");

        assertThat(store.claim(repeatOf(claim))).isInstanceOf(Found.Existing.class);

        assertThat(redis.cli("INFO", "stats")).containsPattern("total_net_output_bytes:\\d{1,2}\\s");
        assertThat(redis.calls("evalsha")).isOne();
        assertThat(redis.calls("zadd") + redis.calls("get")).isZero();
    }

    @Test
    void aSaveThatIsDeliveredTwiceAnswersTrueAndAnEqualOneOfAnotherInstanceDoesNot() {
        store.claim(claim);
        Journal next = claim.journal().next(false, SAME_DUE, new byte[] {2});

        assertThat(run(JournalCodec.save(claim, next, 7))).isEqualTo(YES);

        assertThat(run(JournalCodec.save(claim, next, 7))).isEqualTo(YES);
        assertThat(run(JournalCodec.save(claim, next, 8))).isEqualTo(NO);
    }

    @Test
    void anEntryStaysWhileItsWriteMayStillArriveAndAfterThatTheWriteIsRefused() {
        store.claim(claim.lapsed());
        journals.save(claim, claim.journal().next(false, HOUR, new byte[0]));
        Journal next = journals.find(claim.id()).journal().next(false, 0, new byte[0]);
        long now = System.currentTimeMillis();
        JournalEntry inTime = JournalEntry.of(claim.id(), next, now, now, 0, 1, now + HOUR);
        JournalEntry late = JournalEntry.of(claim.id(), next, now, now, 0, 2, now - 1);
        run(JournalIndexCodec.add(inTime));
        run(JournalIndexCodec.add(late));

        assertThat(due(store)).isEmpty();

        await().until(() -> entries() == 2);
        RedisCommand save = JournalCodec.save(claim, next, 7);
        assertThat(JournalCodec.entryRequestIn(run(JournalCodec.withEntry(save, next, late))))
                .isNotNull();
        assertThat(run(JournalCodec.withEntry(save, next, inTime))).isEqualTo(YES);
        assertThat(due(store)).containsExactly(claim.id());
    }

    @Test
    void noJournalIsWrittenUnlessItsEntryIs() {
        redis.cli("SET", indexKey(), "not a sorted set");

        assertThatThrownBy(() -> store.claim(claim)).isInstanceOf(IdemException.StoreUnavailable.class);

        assertThat(redis.recordKeys()).isEmpty();
    }

    @Test
    void aRecordThatAFailoverTakesBackToAnEarlierSaveIsEnteredAgainAndOneThatItLosesIsForgotten() {
        RedisStore quick =
                open(new RedisStore(client.factory(), new RedisStore.Options(Duration.ofMillis(500), false, true)));
        Claim lost = newClaimWithSteps();
        quick.claim(lost);
        quick.claim(claim.lapsed());
        byte[] key = keyOf(claim).getBytes(UTF_8);
        try (RedisConnection direct = client.factory().getConnection()) {
            byte[] before = direct.keyCommands().dump(key);
            quick.journals().save(claim, claim.journal().next(false, 0, new byte[0]));
            await().until(() -> entries() == 2);
            direct.keyCommands().restore(key, HOUR, before, true);
        }
        redis.cli("DEL", keyOf(lost));

        await().until(() -> due(store).equals(List.of(claim.id())) && entries() == 1);

        assertThat(journals.find(claim.id()).journal().revision()).isZero();
    }

    @Test
    void aFullServerStillReplaysAnOperationWithSteps() {
        store.claim(claim);
        store.complete(claim, new byte[] {7});
        redis.cli("CONFIG", "SET", "maxmemory", "1");
        try {
            assertThat(((Found.Existing) store.claim(repeatOf(claim))).result()).containsExactly(7);
            assertThatThrownBy(() -> store.claim(newClaimWithSteps())).hasMessageContaining("OOM");
        } finally {
            redis.cli("CONFIG", "SET", "maxmemory", "0");
        }
    }

    @Test
    void journalsThatAreNotDueCostALookNothing() {
        assertThatLooksAreCheapWith(640);
    }

    @Test
    @Tag("soak")
    void aHundredThousandJournalsThatAreNotDueCostALookNothing() {
        assertThatLooksAreCheapWith(100_000);
    }

    private void assertThatLooksAreCheapWith(int count) {
        Journal waiting = new Journal(label.namespace(), "pay", true, 0, false, HOUR, new byte[200]);
        Race.of(
                32,
                thread -> IntStream.range(0, count / 32)
                        .mapToObj(i -> store.claim(newClaimWithSteps().lapsed().with(waiting)))
                        .toList());
        redis.cli("CONFIG", "RESETSTAT");

        assertThat(due(store)).isEmpty();

        assertThat(List.of(redis.calls("evalsha"), redis.calls("zrange"), redis.calls("getrange")))
                .containsExactly(1L, 2L, 0L);
        store.claim(claim.lapsed());
        redis.cli("CONFIG", "RESETSTAT");
        assertThat(due(store)).containsExactly(claim.id());
        assertThat(redis.calls("getrange")).isOne();

        assertThat(journals.tallies(label.namespace())).map(Tally::pending).containsExactly(count + 1L);
        assertThat(redis.calls("getrange")).isEqualTo(101);
        assertThat(journals.pending(label.namespace(), Integer.MAX_VALUE)).hasSize(count + 1);
    }

    /** The step with the given name gets no answer. */
    private static Callable<String> checkout(Idem idem, List<String> sent, String silentStep) {
        return () -> idem.guard("checkout", "order 1").effectsInSteps().call(String.class, () -> {
            Steps steps = Steps.current();
            return String.join(
                    " ",
                    steps.once("reserve", String.class, () -> send(sent, "reserve", "reserve", silentStep)),
                    steps.remote("charge", String.class, key -> send(sent, key, "charge", silentStep)),
                    steps.once("mail", String.class, () -> send(sent, "mail", "mail", silentStep)));
        });
    }

    private static String send(List<String> sent, String request, String step, String silentStep)
            throws SocketTimeoutException {
        sent.add(request);
        if (step.equals(silentStep)) {
            throw new SocketTimeoutException("No answer");
        }
        return step;
    }

    /** Sends one command of the script, as a client does that repeats or delays it. */
    private static Object run(RedisCommand command) {
        return new BlockingScriptRunner(client.factory(), Runnable::run)
                .run(List.of(new ScriptCall(List.of(command))))
                .get(0)
                .join()
                .get(0);
    }

    private String indexKey() {
        return "idem:open:{bqxdsx}:journals:" + label.namespace();
    }

    private int entries() {
        return Integer.parseInt(redis.cli("ZCARD", indexKey())) / 2;
    }

    private void awaitEmptyIndex() {
        await().pollDelay(Duration.ZERO).until(() -> entries() == 0);
    }
}
