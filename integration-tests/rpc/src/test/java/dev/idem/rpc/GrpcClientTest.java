package dev.idem.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.StringValue;
import com.google.protobuf.Struct;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spring.client.RetrySettings;
import dev.idem.spring.grpc.IdempotencyClientInterceptor;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.Context;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.stub.ClientCalls;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class GrpcClientTest {

    private static final Shop SHOP = Shop.ON_REDIS;

    private final String id = UUID.randomUUID().toString();
    private final Work work = SHOP.work();
    private final List<String> sentKeys = new CopyOnWriteArrayList<>();
    private final Grpc client =
            retrying(SHOP.client(), RetrySettings.DEFAULTS.trying(40, Duration.ofMillis(10), Duration.ofSeconds(1)));

    private Grpc retrying(Grpc plain, RetrySettings settings) {
        return plain.through(new ClientInterceptor() {
                    @Override
                    public <Q, R> ClientCall<Q, R> interceptCall(
                            MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
                        return new io.grpc.ForwardingClientCall.SimpleForwardingClientCall<>(
                                next.newCall(method, options)) {
                            @Override
                            public void start(Listener<R> listener, Metadata headers) {
                                sentKeys.add(headers.get(Grpc.header("idempotency-key")));
                                super.start(listener, headers);
                            }
                        };
                    }
                })
                .through(new IdempotencyClientInterceptor(settings));
    }

    @Test
    void aLostResponseIsFetchedAgainUnderTheSameKey() throws Exception {
        try (FaultyLink link = new FaultyLink(SHOP.port())) {
            ManagedChannel channel = ManagedChannelBuilder.forAddress(Machine.LOOPBACK, link.port())
                    .intercept(new IdempotencyClientInterceptor())
                    .usePlaintext()
                    .build();
            CompletableFuture<String> receipt = CompletableFuture.supplyAsync(
                    () -> new Grpc(channel, "alice", null).call("InTransaction", id, "write hold respond"));
            work.awaitEvent(id, "hold", 1);
            link.cut();
            work.release(id);

            assertThat(receipt.get()).isEqualTo("receipt 1");
            assertThat(work.rows(id)).isEqualTo(1);
            channel.shutdownNow();
        }
    }

    @Test
    void aCallThatIsInProgressIsSentAgainUntilItsResponseIsThere() throws Exception {
        Future<StringValue> first = client.withKey(id).start("Impatient", id, "hold respond");
        work.awaitEvent(id, "hold", 1);
        Future<StringValue> second = client.withKey(id).start("Impatient", id, "hold respond");
        work.awaitEvent(id, "arrive", 3);
        work.release(id);

        assertThat(List.of(first.get(), second.get())).containsOnly(StringValue.of("receipt 1"));
        assertThat(sentKeys).containsOnly(id);
    }

    @Test
    void aReplayedErrorEndsTheRetriesAndEachCallHasItsOwnKey() {
        assertThat(client.send("Plain", id, "UNAVAILABLE").replayed()).isTrue();
        assertThat(sentKeys).hasSize(2).containsOnly(sentKeys.get(0));

        assertThat(client.send("Plain", id, "NOT_FOUND").status()).isEqualTo(Status.Code.NOT_FOUND);
        assertThat(sentKeys).hasSize(3).last().isNotEqualTo(sentKeys.get(0));
    }

    @Test
    void theTriesAreLimited() {
        Grpc threeTries =
                retrying(SHOP.client(), RetrySettings.DEFAULTS.trying(3, Duration.ofMillis(1), Duration.ofMillis(1)));

        assertThat(threeTries.send("PlainUnguarded", id, "UNAVAILABLE").status())
                .isEqualTo(Status.Code.UNAVAILABLE);
        assertThat(work.runs(id)).isEqualTo(3);
    }

    @Test
    void aPauseEndsWithTheDeadlineOrACancellation() throws Exception {
        Grpc slow = retrying(SHOP.client(), RetrySettings.DEFAULTS.trying(2, Duration.ofHours(1), Duration.ofHours(1)));
        assertThatThrownBy(() -> ClientCalls.blockingUnaryCall(
                        slow.withHeaders(),
                        Till.method("PlainUnguarded"),
                        CallOptions.DEFAULT.withDeadlineAfter(5, TimeUnit.MINUTES),
                        Grpc.request(id, "UNAVAILABLE")))
                .hasMessageStartingWith("UNAVAILABLE");

        Context.CancellableContext context = Context.current().withCancellation();
        CompletableFuture<Grpc.Heard> heard = CompletableFuture.supplyAsync(
                () -> slow.send("PlainUnguarded", id, "UNAVAILABLE"), task -> new Thread(context.wrap(task)).start());
        work.awaitEvent(id, "UNAVAILABLE", 2);
        context.cancel(null);

        assertThat(heard.get().status()).isEqualTo(Status.Code.CANCELLED);
        assertThat(work.runs(id)).isEqualTo(2);
    }

    @Test
    void guardedWorkThatRunsAgainSendsTheSameKey() {
        Rerun.twice(
                SHOP,
                id,
                () -> assertThat(client.call("Plain", id, "write respond")).isEqualTo("receipt 1"));

        assertThat(sentKeys).hasSize(2).containsOnly(sentKeys.get(0));
        assertThat(work.rows(id)).isEqualTo(1);
    }

    @Test
    void guardedWorkMayCallAMethodAgainOnlyToRepeatACallThatFailed() {
        Rerun.twice(SHOP, id, () -> {
            client.send("Plain", id, "NOT_FOUND");
            assertThat(client.send("Plain", id, "NOT_FOUND").replayed()).isTrue();
            assertThatThrownBy(() -> client.call("Plain", id, "write respond"))
                    .isInstanceOf(IllegalStateException.class);

            client.call("InTransaction", id, "respond");
            assertThatThrownBy(() -> client.call("InTransaction", id, "respond"))
                    .isInstanceOf(IllegalStateException.class);
        });
        assertThat(work.runs(id)).isEqualTo(2);
    }

    @Test
    void aMethodThatOnlyReadsGetsNoKey() {
        MethodDescriptor<Struct, StringValue> read =
                Till.method("PlainUnguarded").toBuilder().setSafe(true).build();
        ClientCalls.blockingUnaryCall(client.withHeaders(), read, CallOptions.DEFAULT, Grpc.request(id, "respond"));

        assertThat(sentKeys).containsExactly((String) null);
    }
}
