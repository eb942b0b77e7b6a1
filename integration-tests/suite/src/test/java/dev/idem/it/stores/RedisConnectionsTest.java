package dev.idem.it.stores;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Store.Renewal.LOST;
import static dev.idem.store.Store.Renewal.RENEWED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.it.rig.RedisClients;
import dev.idem.redis.RedisStore;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettucePoolingClientConfiguration;

/** Renewals have a connection of their own, and large records hold up nobody. */
@Timeout(60)
class RedisConnectionsTest extends RedisSetups {
    private final RedisServer redis = open(new RedisServer());

    @ParameterizedTest
    @EnumSource
    void aThousandRenewalsAreOneCallAndASilentConnectionIsNotUsedAgain(RedisClients client) throws Exception {
        FaultyLink link = open(new FaultyLink(redis.port()));
        Store store = store(client.standalone(link.port()));
        List<Claim> claims = newClaims(1000);
        store.claimAll(claims);
        redis.cli("CONFIG", "RESETSTAT");
        assertThat(store.renewEach(claims, AMPLE)).hasSize(1000).containsOnly(RENEWED);
        assertThat(redis.calls("evalsha")).isOne();

        link.swallowReplyTo("EVALSHA");
        assertThatThrownBy(() -> store.renewEach(claims, Duration.ofMillis(200)))
                .isInstanceOf(IdemException.StoreUnavailable.class);

        assertThat(store.renewEach(claims, Duration.ofMillis(1500))).containsOnly(RENEWED);
    }

    @Test
    void renewalsGoOnWhileTheApplicationHoldsAllOfJedissPool() throws Exception {
        RedisClients.Open client = RedisClients.JEDIS.standalone(redis.port());
        Store store = store(client);
        Claim claim = newClaim();
        store.claim(claim);

        Stream.generate(client.factory()::getConnection).limit(8).forEach(this::open);

        assertThat(store.renewEach(List.of(claim), AMPLE)).containsExactly(RENEWED);
    }

    @Test
    @Tag("once")
    void theLoadShowsTheThreadsAndTheCommandsThatWaitForASilentServer() throws Exception {
        FaultyLink link = open(new FaultyLink(redis.port()));
        RedisStore store =
                store(RedisClients.JEDIS.standalone(link.port()), new RedisStore.Options(AMPLE, false, true));
        Executor threads = new SimpleAsyncTaskExecutor();
        link.freeze(true);

        List<CompletableFuture<Boolean>> calls = new ArrayList<>();
        while (calls.size() < 6) {
            calls.add(CompletableFuture.supplyAsync(() -> store.renew(newClaim()), threads));
            await().pollInterval(Duration.ofMillis(2))
                    .until(() -> store.load().equals(new RedisStore.Load(calls.size(), 0)));
        }
        calls.add(CompletableFuture.supplyAsync(() -> store.renewAll(newClaims(5)), threads));
        await().until(() -> store.load().equals(new RedisStore.Load(6, 5)));

        link.freeze(false);
        calls.forEach(CompletableFuture::join);
        await().until(() -> store.load().equals(new RedisStore.Load(0, 0)));
    }

    @Test
    void lettucesPoolIsLeftToTheApplicationAndItsDatabaseIsUsed() throws Exception {
        RedisStandaloneConfiguration at = new RedisStandaloneConfiguration(Machine.LOOPBACK, redis.port());
        at.setDatabase(3);
        LettuceConnectionFactory factory =
                new LettuceConnectionFactory(at, LettucePoolingClientConfiguration.defaultConfiguration());
        factory.setShareNativeConnection(false);
        factory.afterPropertiesSet();
        Store store = store(new RedisClients.Open(factory));

        for (int i = 0; i < 8; i++) {
            RedisConnection held = factory.getConnection();
            open(held);
            held.ping();
        }
        Claim claim = newClaim();

        assertThat(store.claim(claim)).isEqualTo(ACQUIRED);
        assertThat(store.renewEach(List.of(claim), AMPLE)).containsExactly(RENEWED);
        assertThat(redis.cli("-n", "3", "EXISTS", keyOf(claim))).isEqualTo("1");
    }

    @ParameterizedTest
    @EnumSource
    void noScriptReadsALargeRecord(RedisClients client) throws Exception {
        Store store = store(client.standalone(redis.port()));
        List<Claim> done = completedWithLargeResults(store);
        redis.cli("CONFIG", "RESETSTAT");

        assertThat(store.renewEach(done, AMPLE)).containsOnly(LOST);
        assertThat(done).noneMatch(claim -> store.isRunning(claim.id()));
        assertThat(store.claimAll(done.stream().map(RedisSetups::repeatOf).toList()))
                .allMatch(found -> ((Found.Existing) found).state() == Found.State.DONE);
        assertThat(done).allMatch(store::release);

        assertThat(redis.calls("get")).isZero();
    }

    @Test
    @Tag("once")
    void forAUserWithoutGetrangeAScriptEndsAfterOneLargeRecord() throws Exception {
        Store store = store(RedisClients.LETTUCE.standalone(redis.port(), user(redis, LEAST)));
        List<Claim> done = completedWithLargeResults(store);
        redis.cli("CONFIG", "RESETSTAT");

        assertThat(store.renewEach(done, AMPLE)).containsOnly(LOST);
        assertThat(store.claimAll(done.stream().map(RedisSetups::repeatOf).toList()))
                .allMatch(Found.Existing.class::isInstance);

        assertThat(redis.calls("evalsha")).isEqualTo(2L * done.size());
        assertThat(redis.cli("ACL", "LOG")).doesNotContain("getrange");
    }

    private List<Claim> completedWithLargeResults(Store store) {
        List<Claim> claims = newClaims(10);
        store.claimAll(claims);
        claims.forEach(claim -> store.complete(claim, new byte[300_000]));
        return claims;
    }
}
