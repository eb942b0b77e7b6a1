package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.Idem;
import dev.idem.it.rig.RedisClients;
import dev.idem.it.rig.Servers;
import dev.idem.redis.RedisStore;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.RedisServer;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What goes on while a reply from Redis is still on its way. Here the reply never comes, and the store would wait for an hour. */
@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
@Tag("wide")
class RedisRoundTripsTest extends RedisSetups {
    private static final RedisStore.Options PATIENT = new RedisStore.Options(Duration.ofHours(1), false, true);
    private static final Executor OWN_THREAD = task -> {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
    };

    private final RedisServer redis = Servers.REDIS.get();
    private final FaultyLink link = open(new FaultyLink(redis.port()));

    @ParameterizedTest
    @EnumSource
    void noCommandWaitsForTheReplyToAnother(RedisClients client) throws Exception {
        Store store = store(client.standalone(link.port()), PATIENT);
        Claim first = newClaim();
        link.swallowReplyTo(keyOf(first));

        CompletableFuture<Found> unanswered = claimInBackground(store, first);
        CompletableFuture<Found> unused = claimInBackground(store, newClaim());

        assertThat(unanswered).isNotDone();
    }

    @Test
    void aCallerIsAnsweredAndItsResultIsStoredThoughNoReplyConfirmsThat() throws Exception {
        Idem idem = open(Idem.builder(label.namespace(), store(RedisClients.LETTUCE.standalone(link.port()), PATIENT))
                .lease(Duration.ofSeconds(6))
                .maxUnconfirmed(1)
                .build());
        Idem other = open(Idem.builder(label.namespace(), store(RedisClients.LETTUCE.standalone(redis.port())))
                .build());
        link.swallowReplyTo("receipt-4711");

        assertThat(idem.guard("pay", "1").call(String.class, () -> "receipt-4711"))
                .isEqualTo("receipt-4711");

        assertThat(idem.guard("pay", "1").call(String.class, () -> "again")).isEqualTo("receipt-4711");
        assertThat(other.guard("pay", "1").call(String.class, () -> "again")).isEqualTo("receipt-4711");
        link.cut();
    }

    @ParameterizedTest
    @EnumSource
    void aCompletionThatItsConnectionLosesIsSentAgain(RedisClients client) throws Exception {
        Idem idem = open(Idem.builder(label.namespace(), store(client.standalone(link.port())))
                .maxUnconfirmed(1)
                .build());
        Idem other = open(Idem.builder(label.namespace(), store(RedisClients.LETTUCE.standalone(redis.port())))
                .waitFor(AMPLE)
                .build());

        idem.guard("pay", "1").call(String.class, () -> {
            link.cut();
            return "first";
        });

        assertThat(other.guard("pay", "1").call(String.class, () -> "again")).isEqualTo("first");
    }

    /** Returns once the claim has reached Redis. */
    private CompletableFuture<Found> claimInBackground(Store store, Claim claim) {
        CompletableFuture<Found> answer = CompletableFuture.supplyAsync(() -> store.claim(claim), OWN_THREAD);
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(5))
                .until(() -> redis.cli("EXISTS", keyOf(claim)).equals("1"));
        return answer;
    }
}
