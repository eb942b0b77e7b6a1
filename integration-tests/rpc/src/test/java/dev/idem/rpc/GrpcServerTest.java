package dev.idem.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.protobuf.StringValue;
import com.google.protobuf.Struct;
import com.google.protobuf.UnknownFieldSet;
import dev.idem.test.Race;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.Status;
import io.grpc.netty.NettyServerBuilder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

@Timeout(120)
class GrpcServerTest {

    private final String id = UUID.randomUUID().toString();

    private Grpc keyed(Shop shop) {
        return shop.client().withKey(id);
    }

    static Stream<Arguments> successes() {
        return onBothShops(
                "Plain: write respond",
                "Plain: later write respond",
                "InTransaction: write respond",
                "InTransaction: write afterCommit respond",
                "InTransaction: write later respond",
                "ByOrder: write respond",
                "OverTransactions: inTransaction write respond",
                "Delegate: write");
    }

    @ParameterizedTest
    @MethodSource("successes")
    void racingCallsHaveOneEffectAndOneResponse(Shop shop, String method, String steps) {
        List<Grpc.Heard> all = new ArrayList<>(Race.of(8, index -> keyed(shop).send(method, id, steps)));
        all.add(keyed(shop).send(method, id, steps));

        assertThat(all).extracting(Grpc.Heard::summary).containsOnly("OK receipt 1");
        assertThat(all).filteredOn(Grpc.Heard::replayed).hasSize(8);
        assertThat(shop.work().rows(id)).isEqualTo(1);
    }

    @Test
    void callsThatRaceToTwoInstancesHaveOneEffectAndOneAnswer() {
        Shop.withSecondInstanceOnDatabase(second -> {
            for (String steps : List.of("write respond", "write decline")) {
                String key = id + steps;
                List<Grpc.Heard> all = Race.of(
                        8,
                        index -> (index % 2 == 0 ? Shop.ON_DATABASE.client() : second)
                                .withKey(key)
                                .send("Plain", key, steps));

                assertThat(all)
                        .extracting(Grpc.Heard::summary)
                        .containsOnly(steps.endsWith("respond") ? "OK receipt 1" : "FAILED_PRECONDITION declined");
                assertThat(all).filteredOn(Grpc.Heard::replayed).hasSize(7);
                assertThat(Shop.ON_DATABASE.work().rows(key)).isEqualTo(1);
            }
        });
    }

    static Stream<Arguments> firstCalls() {
        return onBothShops(
                "Plain: write respond",
                "Plain: write decline",
                "Plain: write soldOut",
                "Plain: write throw",
                "Plain: write throwSoldOut",
                "Plain: respond write throw",
                "Plain: UNAVAILABLE write",
                "Plain: inTransaction write respond",
                "Plain: later write respond",
                "Plain: later write NOT_FOUND",
                "Plain: later write soldOut",
                "InTransaction: write respond",
                "InTransaction: write NOT_FOUND",
                "InTransaction: write soldOut",
                "InTransaction: write respond afterCommit throw",
                "InTransaction: write afterCommit respond",
                "InTransaction: write later NOT_FOUND");
    }

    /** Each of these has left a row, so its repeat must hear the same and run nothing. */
    @ParameterizedTest
    @MethodSource("firstCalls")
    void aFirstCallIsAsItIsWithoutIdemAndItsRepeatHearsTheSame(Shop shop, String method, String steps) {
        Grpc.Heard first = compareWithUnguarded(shop, method, steps, 1);
        Grpc.Heard repeat = keyed(shop).send(method, id, steps);

        assertThat(repeat.summary()).isEqualTo(first.summary());
        assertThat(repeat.replayed()).isTrue();
        assertThat(first.replayed()).isFalse();
        assertThat(shop.work().runs(id)).isEqualTo(1);
    }

    static Stream<Arguments> rollbacks() {
        return onBothShops(
                "InTransaction: write throw",
                "InTransaction: write throwSoldOut",
                "InTransaction: write NOT_FOUND throw",
                "InTransaction: write NOT_FOUND respond",
                "InTransaction: write NOT_FOUND rollback",
                "InTransaction: write rollback respond");
    }

    @ParameterizedTest
    @MethodSource("rollbacks")
    void aFirstCallThatRollsBackIsAsItIsWithoutIdemAndItsRepeatRuns(Shop shop, String method, String steps) {
        compareWithUnguarded(shop, method, steps, 0);

        assertThat(keyed(shop).send(method, id, steps).replayed()).isFalse();
        assertThat(shop.work().runs(id)).isEqualTo(2);
    }

    private Grpc.Heard compareWithUnguarded(Shop shop, String method, String steps, int rows) {
        Work work = shop.work();
        String twin = id + " twin";
        Grpc.Heard without = shop.client().send(method + "Unguarded", twin, steps);
        Grpc.Heard with = keyed(shop).send(method, id, steps);

        assertThat(with.summary()).isEqualTo(without.summary());
        assertThat(with.trailers().toString()).isEqualTo(without.trailers().toString());
        // Without Idem, the client may hear its answer while the method is still running.
        await().pollDelay(Duration.ZERO).pollInterval(Duration.ofMillis(5)).untilAsserted(() -> {
            assertThat(work.events(id)).isEqualTo(work.events(twin));
            assertThat(List.of(work.rows(id), work.rows(twin))).containsOnly(rows);
        });
        return with;
    }

    static Stream<Arguments> failedCommits() {
        return onBothShops(
                "InTransaction: write respond failCommit",
                "InTransaction: write respond throw",
                "InTransaction: write meanwhile failCommit",
                "Plain: inTransaction write respond failCommit",
                "Plain: later inTransaction write respond failCommit");
    }

    @ParameterizedTest
    @MethodSource("failedCommits")
    void noClientHearsOfASuccessWhoseTransactionFails(Shop shop, String method, String steps) {
        assertThat(keyed(shop).send(method, id, steps).status()).isIn(Status.Code.UNKNOWN, Status.Code.INTERNAL);
        assertThat(keyed(shop).send(method, id, steps).status()).isIn(Status.Code.UNKNOWN, Status.Code.INTERNAL);
        assertThat(shop.work().rows(id)).isZero();
    }

    @ParameterizedTest
    @EnumSource
    void aRetryAfterAFailedCommitGivesTheResponse(Shop shop) {
        String steps = "write respond failFirstCommit";

        assertThat(keyed(shop).call("Retried", id, steps)).isEqualTo("receipt 2");
        assertThat(keyed(shop).call("Retried", id, steps)).isEqualTo("receipt 2");
        assertThat(shop.work().rows(id)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource
    void aCancelledCallKeepsItsKeyWhileItsWorkGoesOn(Shop shop) {
        Work work = shop.work();
        String steps = "watchCancel later hold write respond";
        Future<StringValue> first = keyed(shop).start("Impatient", id, steps);
        work.awaitEvent(id, "hold", 1);
        first.cancel(true);
        work.awaitEvent(id, "cancelled", 1);

        Grpc.Heard meanwhile = keyed(shop).send("Impatient", id, steps);
        work.release(id);

        assertThat(meanwhile.status()).isEqualTo(Status.Code.ABORTED);
        assertThat(meanwhile.code()).isEqualTo("in-progress");
        assertThat(meanwhile.trailers().get(Grpc.header("grpc-retry-pushback-ms")))
                .isEqualTo("1000");
        await().pollInterval(Duration.ofMillis(5))
                .until(() -> keyed(shop).send("Impatient", id, steps).summary().equals("OK receipt 1"));
        assertThat(work.rows(id)).isEqualTo(1);
    }

    @ParameterizedTest
    @CsvSource({
        "INVALID_ARGUMENT, true",
        "PERMISSION_DENIED, true",
        "decline, true",
        "soldOut, true",
        "throwSoldOut, true",
        "passOn, false",
        "UNAVAILABLE, false",
        "DEADLINE_EXCEEDED, false",
        "CANCELLED, false",
        "ABORTED, false",
        "complete, false",
        "throw, false"
    })
    void onlyAStatusThatBlamesTheCallerFreesABusinessKey(String steps, boolean frees) {
        Grpc client = Shop.ON_DATABASE.client();
        Grpc.Heard first = client.send("ByOrder", id, steps);
        Grpc.Heard repeat = client.send("ByOrder", id, steps);

        assertThat(first.status()).isNotEqualTo(Status.Code.OK);
        assertThat(Shop.ON_DATABASE.work().runs(id)).isEqualTo(frees ? 2 : 1);
        assertThat(repeat.code()).isEqualTo(frees ? null : "outcome-unknown");
    }

    @ParameterizedTest
    @EnumSource
    void aRetryFromOutsideTheGuardDoesNotMeetItsOwnKey(Shop shop) {
        String steps = "inTransaction write respond failFirstCommit";

        assertThat(keyed(shop).call("RetriedOutside", id, steps)).isEqualTo("receipt 2");
        assertThat(keyed(shop).call("RetriedOutside", id, steps)).isEqualTo("receipt 2");
        assertThat(shop.work().rows(id)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource
    void anyStatusFreesTheKeyOfAMethodWhoseEffectsAreInTransactionsIfNoneCommitted(Shop shop) {
        assertThat(shop.client().send("OverTransactions", id, "UNAVAILABLE").summary())
                .isEqualTo("UNAVAILABLE no");
        assertThat(shop.client().send("OverTransactions", id, "UNAVAILABLE").summary())
                .isEqualTo("UNAVAILABLE no");
        assertThat(shop.work().runs(id)).isEqualTo(2);
    }

    @Test
    void aReplayedStatusHasItsTrailers() {
        keyed(Shop.ON_REDIS).send("Plain", id, "decline");
        Grpc.Heard repeat = keyed(Shop.ON_REDIS).send("Plain", id, "decline");

        assertThat(repeat.replayed()).isTrue();
        assertThat(repeat.trailers().get(Work.REASON)).isEqualTo("expired");
        assertThat(repeat.trailers().get(Work.DETAILS)).containsExactly(0, -1);
    }

    @Test
    void aRecoverMethodGivesTheResponseForAKeyInDoubt() {
        Grpc client = Shop.ON_DATABASE.client();
        client.send("Recovered", id, "write UNAVAILABLE");

        assertThat(client.call("Recovered", id, "write UNAVAILABLE")).isEqualTo("found");
        assertThat(client.call("Recovered", id, "write UNAVAILABLE")).isEqualTo("found");
        assertThat(Shop.ON_DATABASE.work().runs(id)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource
    void contentIsTheFieldsOfTheRequestAndNotItsBytes(Shop shop) {
        Struct request = Grpc.request(id, "respond");
        Struct reordered = Struct.newBuilder()
                .putFields("steps", Grpc.text("respond"))
                .putFields("id", Grpc.text(id))
                .build();
        Struct withUnknownField = request.toBuilder()
                .setUnknownFields(
                        UnknownFieldSet.newBuilder().mergeVarintField(9, 1).build())
                .build();
        keyed(shop).send("Plain", request);

        assertThat(reordered.toByteArray()).isNotEqualTo(request.toByteArray());
        assertThat(keyed(shop).send("Plain", reordered).replayed()).isTrue();
        assertThat(keyed(shop).send("Plain", withUnknownField).code()).isEqualTo("key-reused");
        Grpc.Heard other = keyed(shop).send("Plain", id, "write respond");
        assertThat(other.status()).isEqualTo(Status.Code.INVALID_ARGUMENT);
        assertThat(other.code()).isEqualTo("key-reused");
        assertThat(shop.work().runs(id)).isEqualTo(1);
    }

    @ParameterizedTest
    @EnumSource
    void anotherCallerNeverGetsTheResponse(Shop shop) {
        keyed(shop).call("Plain", id, "respond");
        assertThat(keyed(shop).as("bob").call("Plain", id, "respond")).isEqualTo("receipt 2");

        shop.client().call("ByOrder", id, "respond");
        Grpc.Heard bob = shop.client().as("bob").send("ByOrder", id, "respond");
        assertThat(bob.status()).isEqualTo(Status.Code.ALREADY_EXISTS);
        assertThat(bob.code()).isEqualTo("duplicate");
        assertThat(bob.text()).doesNotContain("Till");
    }

    @ParameterizedTest
    @EnumSource
    void aCallWithNoKeyOrNoCallerRunsNothing(Shop shop) {
        for (String method : List.of("Plain", "Delegate")) {
            assertThat(shop.client().send(method, id, "write").code()).isEqualTo("key-missing");
            assertThat(shop.client()
                            .withKey("k".repeat(256))
                            .send(method, id, "write")
                            .code())
                    .isEqualTo("key-invalid");
            Grpc.Heard unknown = keyed(shop).as(null).send(method, id, "write");
            assertThat(unknown.status()).isEqualTo(Status.Code.UNAUTHENTICATED);
            assertThat(unknown.code()).isEqualTo("caller-unknown");
        }
        assertThat(shop.work().runs(id)).isZero();
    }

    @Test
    void aStoreOutageRunsNothing() {
        Shop.withoutStore(() -> {
            Grpc.Heard heard = keyed(Shop.ON_REDIS).send("Plain", id, "write respond");
            assertThat(heard.status()).isEqualTo(Status.Code.UNAVAILABLE);
            assertThat(heard.code()).isEqualTo("store-unavailable");
        });
        assertThat(Shop.ON_REDIS.work().runs(id)).isZero();
    }

    @Test
    void anotherBeanCanCallAMethodThatHasABusinessKey() {
        Grpc.Recorder observer = new Grpc.Recorder();
        Shop.ON_REDIS.bean(Till.class).byOrder(Grpc.request(id, "respond"), observer);
        Shop.ON_REDIS.bean(Till.class).byOrder(Grpc.request(id, "respond"), observer);

        assertThat(observer.heard).containsExactly("receipt 1", "completed", "receipt 1", "completed");
    }

    @Test
    void aSecondCallOfAMethodInOneRequestIsNotTakenForARepeat() {
        assertThat(keyed(Shop.ON_REDIS).send("Twice", id, "respond").code()).isEqualTo("key-missing");
    }

    @Test
    void theBodyOfAStreamingMethodKnowsItsCaller() {
        Struct empty = Struct.getDefaultInstance();
        Grpc client = Shop.ON_DATABASE.client().withKey(id);

        assertThat(client.send("Upload", empty).summary()).isEqualTo("OK receipt 1");
        assertThat(client.send("Upload", empty).summary()).isEqualTo("OK receipt 1");
        assertThat(client.as(null).send("Upload", empty).code()).isEqualTo("caller-unknown");
    }

    @Test
    void aServerWithoutTheInterceptorRunsNothing() throws IOException {
        Server server = NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                .addService(Shop.ON_REDIS.bean(Till.class))
                .build()
                .start();
        ManagedChannel channel = Grpc.channelTo(server.getPort());
        try {
            assertThat(new Grpc(channel, "alice", id)
                            .send("ByOrder", id, "respond")
                            .status())
                    .isEqualTo(Status.Code.UNKNOWN);
            assertThat(Shop.ON_REDIS.work().runs(id)).isZero();
        } finally {
            channel.shutdownNow();
            server.shutdownNow();
        }
    }

    private static Stream<Arguments> onBothShops(String... calls) {
        return Stream.of(Shop.values())
                .flatMap(shop -> Stream.of(calls)
                        .map(call -> call.split(": ", 2))
                        .map(call -> Arguments.of(shop, call[0], call[1])));
    }
}
