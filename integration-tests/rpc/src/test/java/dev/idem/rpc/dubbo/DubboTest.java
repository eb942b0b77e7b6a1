package dev.idem.rpc.dubbo;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.rpc.Rerun;
import dev.idem.rpc.Shop;
import dev.idem.rpc.Work;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.model.ApplicationModel;
import org.apache.dubbo.rpc.model.ProviderModel;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.context.SecurityContextHolder;

@Timeout(120)
class DubboTest {

    private final String id = UUID.randomUUID().toString();
    private final Work work = Shop.ON_REDIS.work();
    private final Desks desks = Shop.ON_REDIS.bean(Desks.class);

    private Desk over(String protocol) {
        return protocol.equals("dubbo") ? desks.dubbo : desks.triple;
    }

    /** Sets the attachments of this thread's next call. */
    private static Desk as(String caller, String key, Desk desk) {
        RpcContext.getClientAttachment().setAttachment("User-Id", caller).setAttachment("Idempotency-Key", key);
        return desk;
    }

    private static boolean replayed() {
        return RpcContext.getClientResponseContext().getAttachment("idempotent-replayed") != null;
    }

    private static <T> CompletableFuture<T> onOtherThread(Supplier<T> call) {
        return CompletableFuture.supplyAsync(call, task -> new Thread(task).start());
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void racingCallsHaveOneEffectAndOneResult(String protocol) {
        assertThat(Race.of(8, index -> as("alice", id, over(protocol)).plain(id, "write") + " " + replayed()))
                .containsOnlyOnce("receipt 1 false")
                .containsOnly("receipt 1 false", "receipt 1 true");
        assertThat(work.rows(id)).isEqualTo(1);
    }

    @Test
    void aRepeatThatReachesAnotherAddressOfTheServiceIsReplayed() {
        assertThat(as("alice", id, desks.dubbo).plain(id, "write")).isEqualTo("receipt 1");

        assertThat(as("alice", id, desks.triple).plain(id, "write")).isEqualTo("receipt 1");
        assertThat(replayed()).isTrue();
        assertThat(work.rows(id)).isEqualTo(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void aRefusalReachesTheConsumerAsIdemsException(String protocol) {
        Desk desk = over(protocol);
        as("alice", id, desk).plain(id, "write");
        as("alice", null, desk).byOrder(id, "write");

        assertThatThrownBy(() -> as("alice", id, desk).plain(id, "write write"))
                .isInstanceOf(IdemException.KeyReused.class);
        assertThatThrownBy(() -> as(null, id, desk).plain(id, "write")).isInstanceOf(IdemException.CallerUnknown.class);
        assertThatThrownBy(() -> as("bob", null, desk).byOrder(id, "write"))
                .isInstanceOfSatisfying(
                        IdemException.Duplicate.class,
                        refusal ->
                                assertThat(refusal.userMessage(Locale.ENGLISH)).isEqualTo("That order is paid"));
        assertThat(as("bob", id, desk).plain(id, "write")).isEqualTo("receipt 3");
    }

    @ParameterizedTest
    @CsvSource({
        "dubbo, write",
        "dubbo, write throw",
        "dubbo, write failCommit",
        "dubbo, write rollback",
        "tri, write",
        "tri, write throw"
    })
    void aFirstCallIsAsItIsWithoutIdem(String protocol, String steps) {
        String twin = id + " twin";

        assertThat(outcomeOf(() -> as("alice", null, over(protocol)).plain(id, steps)))
                .isEqualTo(outcomeOf(() -> as("alice", null, over(protocol)).plainUnguarded(twin, steps)));
        assertThat(work.events(id)).isNotEmpty().isEqualTo(work.events(twin));
        assertThat(work.rows(id)).isEqualTo(work.rows(twin));
    }

    private static String outcomeOf(Supplier<String> call) {
        try {
            return call.get();
        } catch (RuntimeException e) {
            return e.toString();
        }
    }

    @Test
    void failoverFetchesAResultThatCameTooLateUnderTheSameKey() throws Exception {
        DubboApplication.LINK.delay(Duration.ofMillis(700));
        CompletableFuture<String> receipt =
                onOtherThread(() -> as("alice", null, desks.hasty).impatient(id, "write"));
        await().pollInterval(Duration.ofMillis(5))
                .atMost(Duration.ofSeconds(40))
                .until(() -> receipt.isDone() || work.count(id, "arrive") >= 2);
        DubboApplication.LINK.delay(Duration.ZERO);

        assertThat(receipt.get()).isEqualTo("receipt 1");
        assertThat(work.count(id, "arrive")).isGreaterThan(1);
        assertThat(work.rows(id)).isEqualTo(1);
    }

    @Test
    void failoverThatMeetsItsOwnFirstTryWaitsForTheResult() throws Exception {
        CompletableFuture<String> receipt =
                onOtherThread(() -> as("alice", null, desks.hasty).impatient(id, "write hold"));
        await().atMost(Duration.ofSeconds(40)).until(() -> receipt.isDone() || work.count(id, "arrive") >= 3);
        work.release(id);

        assertThat(receipt.get()).isEqualTo("receipt 1");
        assertThat(work.rows(id)).isEqualTo(1);
    }

    @Test
    void aBusyLockIsRetriedOnlyByAReferenceThatSaysSo() throws Exception {
        CompletableFuture<String> first = onOtherThread(() -> desks.dubbo.locked(id, "hold"));
        work.awaitEvent(id, "hold", 1);
        assertThatThrownBy(() -> desks.dubbo.locked(id, "write")).isInstanceOf(IdemException.Locked.class);
        assertThat(work.count(id, "arrive")).isEqualTo(2);

        CompletableFuture<String> second = onOtherThread(() -> desks.keyed.locked(id, "write"));
        work.awaitEvent(id, "arrive", 4);
        work.release(id);

        assertThat(List.of(first.get(), second.get())).containsExactly("receipt 1", "receipt 2");
    }

    @Test
    void aFutureHoldsItsKeyAndIsReplayed() throws Exception {
        CompletableFuture<String> first = as("alice", id, desks.dubbo).later(id, "hold write");
        work.awaitEvent(id, "hold", 1);
        assertThatThrownBy(() ->
                        as("alice", id, desks.dubbo).later(id, "hold write").get())
                .hasCauseInstanceOf(IdemException.InProgress.class);
        assertThatThrownBy(() ->
                        as("alice", id, desks.triple).later(id, "hold write").get())
                .hasCauseInstanceOf(IdemException.InProgress.class);

        CompletableFuture<String> retried = as("alice", id, desks.keyed).later(id, "hold write");
        work.awaitEvent(id, "arrive", 5);
        work.release(id);

        assertThat(List.of(first.get(), retried.get())).containsOnly("receipt 1");
        assertThat(work.rows(id)).isEqualTo(1);
    }

    @Test
    void aResultThatIsWrittenToAnAsyncContextIsNeverReplayedAsNull() {
        assertThat(as("alice", id, desks.dubbo).handedOff(id, "write")).isEqualTo("receipt 1");

        assertThatThrownBy(() -> as("alice", id, desks.dubbo).handedOff(id, "write"))
                .isInstanceOf(IdemException.Duplicate.class);
        assertThat(work.rows(id)).isEqualTo(1);
    }

    @Test
    void aServiceUnderTheProviderTakesTheKeyOfTheCall() {
        as("alice", id, desks.dubbo).delegate(id, "write");

        assertThat(as("alice", id, desks.dubbo).delegate(id, "write")).isEqualTo("receipt 1");
        assertThat(replayed()).isTrue();
    }

    @Test
    void neitherTheKeyNorTheMarkOfAReplayLeaksThroughANestedCall() {
        assertThat(as("alice", id, desks.dubbo).relay(id, "write")).isEqualTo("receipt 1");

        assertThat(replayed()).isFalse();
        assertThat(work.rows(id)).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void aGeneratedKeyThatAnApplicationWithoutIdemPassesOnIsNotTaken(String protocol) {
        assertThatThrownBy(() -> as("alice", null, over(protocol)).relayWithoutIdem(id, "write"))
                .isInstanceOf(IdemException.KeyMissing.class);

        assertThat(work.runs(id)).isZero();
    }

    @Test
    void theUserOfSpringSecurityIsTheCallerOfTheirOwnCallsOnly() {
        for (int i = 0; i < 10; i++) {
            SecurityContextHolder.getContext()
                    .setAuthentication(UsernamePasswordAuthenticationToken.authenticated("alice", null, List.of()));
            try {
                assertThat(as(null, id, desks.dubbo).plain(id, "write")).isEqualTo("receipt 1");
            } finally {
                SecurityContextHolder.clearContext();
            }
            assertThatThrownBy(() -> as(null, id, desks.dubbo).plain(id, "write"))
                    .isInstanceOf(IdemException.CallerUnknown.class);
        }
    }

    @Test
    void aCallWithinOneJvmKeepsTheCallerThatAMonoOrCoroutineHasBound() {
        Function<String, String> payAs = caller -> new Callers.Binding(null, Caller.of(caller))
                .<String, RuntimeException>run(() -> outcomeOf(() -> desks.local.byOrder(id, "write")));

        assertThat(payAs.apply("alice")).isEqualTo("receipt 1");
        assertThat(payAs.apply("alice")).isEqualTo("receipt 1");
        assertThat(payAs.apply("bob")).contains("Duplicate");
    }

    @Test
    void anAsyncCallWithinOneJvmLeavesNoKeyBehindAndIsNotRetriedOnAnotherThread() throws Exception {
        CompletableFuture<String> first = as("alice", id, desks.dubbo).later(id, "hold write");
        work.awaitEvent(id, "hold", 1);
        CompletableFuture<String> second = as("alice", id, desks.keyedLocal).later(id, "hold write");
        String leftBehind = RpcContext.getClientAttachment().getAttachment("Idempotency-Key");
        RpcContext.removeClientAttachment();
        work.release(id);

        assertThat(leftBehind).isNull();
        assertThatThrownBy(second::get).hasCauseInstanceOf(IdemException.InProgress.class);
        assertThat(first.get()).isEqualTo("receipt 1");
    }

    @Test
    void guardedWorkThatRunsAgainSendsTheSameKey() {
        Rerun.twice(Shop.ON_REDIS, id, () -> {
            assertThat(as("alice", null, desks.keyed).plain(id, "write")).isEqualTo("receipt 1");
            assertThatThrownBy(() -> as("alice", null, desks.keyed).plain(id, "write"))
                    .isInstanceOf(IllegalStateException.class);
            desks.dubbo.plainUnguarded(id + " read", "write");
            desks.dubbo.plainUnguarded(id + " read", "write");
        });

        assertThat(work.rows(id)).isEqualTo(1);
        assertThat(work.rows(id + " read")).isEqualTo(4);
    }

    @Test
    void aConsumerWithoutIdemCanSendAKeyAndReadARefusal() {
        assertThatThrownBy(() -> as("alice", null, desks.withoutIdem).plain(id, "write"))
                .isExactlyInstanceOf(RuntimeException.class)
                .hasMessageStartingWith("[idem:key-missing] ");
        as("alice", id, desks.withoutIdem).plain(id, "write");

        assertThat(as("alice", id, desks.withoutIdem).plain(id, "write")).isEqualTo("receipt 1");
    }

    @Test
    void aCallWithinOneJvmKeepsTheCallerOfTheRequestThatMakesIt() {
        List<String> outcomes = new CopyOnWriteArrayList<>();
        for (String caller : List.of("alice", "alice", "bob")) {
            work.withinCallOf(caller, () -> outcomes.add(outcomeOf(() -> desks.local.byOrder(id, "write"))));
        }

        assertThat(outcomes)
                .startsWith("receipt 1", "receipt 1")
                .last()
                .asString()
                .contains("Duplicate");
    }

    @Test
    void theApplicationExportsItsOwnServicesAndNoneOfDubbos() {
        assertThat(Shop.ON_REDIS
                        .bean(ApplicationModel.class)
                        .getApplicationServiceRepository()
                        .allProviderModels())
                .extracting(ProviderModel::getServiceKey)
                .containsOnly(Desk.class.getName());
    }

    @Test
    void aStoreOutageRunsNothing() {
        Shop.withoutStore(
                () -> assertThatThrownBy(() -> as("alice", id, desks.dubbo).plain(id, "write"))
                        .isInstanceOf(IdemException.StoreUnavailable.class));

        assertThat(work.runs(id)).isZero();
    }
}
