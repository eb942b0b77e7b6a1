package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.it.rig.RedisClients;
import dev.idem.redis.RedisStore;
import dev.idem.servers.RedisServer;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The index from which the keys in doubt are listed. */
@Tag("once")
@Timeout(60)
class RedisIndexTest extends RedisSetups {
    private final RedisServer redis = open(new RedisServer());

    @ParameterizedTest
    @EnumSource
    void theKeysOfAWorkerThatDiedRightAfterItsClaimsAreListedNewestFirstWithNoScan(RedisClients client)
            throws Exception {
        String user = user(redis, LEAST + " -scan");
        RedisStore worker = store(client.standalone(redis.port(), user));
        List<Claim> claims = newClaims(6);
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            worker.claim(claim.by(claim.owner(), new Claim.Times(60_000, 600_000, 600_000)));
            // This is how the key looks once its lease has been over for that many seconds.
            redis.cli("EXPIRE", keyOf(claim), String.valueOf(599 - 10 * i));
        }
        worker.close();

        assertThat(store(RedisClients.LETTUCE.standalone(redis.port(), user)).inDoubt(label.namespace(), 4))
                .map(doubt -> doubt.claim().id())
                .isEqualTo(claims.stream().limit(4).map(Claim::id).toList());
    }

    @ParameterizedTest
    @EnumSource(names = {"LETTUCE", "JEDIS"})
    void noKeyOfACrowdIsMissedWhileOthersEndAroundIt(RedisClients client) throws Exception {
        Store store = store(client.standalone(redis.port(), user(redis, LEAST + " -scan")));

        List<List<Claim>> left = Race.of(16, thread -> {
            List<Claim> abandoned = new ArrayList<>();
            for (int round = 0; round < 20; round++) {
                List<Claim> batch = newClaims(1 + thread * thread);
                store.claimAll(batch);
                store.renew(batch.get(0).lapsed());
                abandoned.add(batch.get(0));
                batch.stream().skip(1).findAny().ifPresent(any -> store.completeAll(batch.subList(1, batch.size())));
            }
            return abandoned;
        });

        assertThat(listed(store))
                .containsExactlyInAnyOrderElementsOf(
                        left.stream().flatMap(List::stream).map(Claim::id).toList());
        // 25,000 claims would fill 250 pages.
        assertThat(indexKeys()).hasSizeLessThan(100);
    }

    @Test
    void oneInstanceScansForTheRecordsOfTheFirstReleaseAndTheOthersReadOnlyOpenKeys() throws Exception {
        Store first = store(RedisClients.LETTUCE.standalone(redis.port()));
        Store second = store(RedisClients.JEDIS.standalone(redis.port()));
        redis.cli("EVAL", "for i = 1, 2000 do redis.call('SET', string.format('idem:%022d', i), '\\1D') end", "0");
        Claim old = leftInDoubtByTheFirstRelease(first);
        await().pollDelay(Duration.ZERO).until(() -> !listed(first).isEmpty());
        await().pollDelay(Duration.ZERO).until(() -> {
            redis.cli("CONFIG", "RESETSTAT");
            assertThat(listed(second)).containsExactly(old.id());
            assertThat(second.findInDoubt(label.namespace(), old.id())).isPresent();
            return redis.calls("scan") == 0 && redis.calls("get") + redis.calls("getrange") < 30;
        });
    }

    @Test
    void keysLeaveTheIndexHoweverTheyEnd() throws Exception {
        RedisStore.Options quick = new RedisStore.Options(Duration.ofMillis(500), false, true);
        Store store = store(RedisClients.LETTUCE.standalone(redis.port()), quick);
        Store other = store(RedisClients.LETTUCE.standalone(redis.port()), quick);
        List<Claim> claims = newClaims(250);
        store.claimAll(claims);
        Claim inDoubt = claims.get(0);
        store.renew(inDoubt.lapsed());
        other.claim(repeatOf(inDoubt));
        store.release(claims.get(1));
        redis.cli("PEXPIRE", keyOf(claims.get(2)), "1");
        // Like the first release, this store writes nothing to the index when it completes another's record.
        other.completeAll(claims.subList(3, 250));

        await().untilAsserted(() -> {
            assertThat(listed(other)).containsExactly(inDoubt.id());
            assertThat(indexKeys()).map(key -> redis.cli("STRLEN", key)).containsExactlyInAnyOrder("18", "26");
        });

        other.complete(inDoubt, new byte[0]);
        await().until(() -> listed(other).isEmpty() && indexKeys().isEmpty());
    }

    @ParameterizedTest
    @EnumSource(names = {"LETTUCE", "JEDIS"})
    void aClaimIsListedThoughRedisHasLostTheIndex(RedisClients client) throws Exception {
        RedisStore.Options noProbe = new RedisStore.Options(Duration.ofSeconds(2), false, false);
        Store store = store(client.standalone(redis.port(), user(redis, LEAST + " -scan")), noProbe);
        store.claim(newClaim());
        redis.cli("FLUSHALL");

        Claim claim = newClaim();
        store.claim(claim);
        store.renew(claim.lapsed());

        assertThat(listed(store)).containsExactly(claim.id());
    }

    @Test
    void aKeyWhoseCompletionWasLostInAFailoverIsListedOnceItsLeaseHasLapsed() throws Exception {
        RedisServer replica = open(redis.replicaThrough(redis.port()));
        scanAndPutOffTheNext(store(RedisClients.LETTUCE.standalone(redis.port())), redis);
        await().until(() -> Long.parseLong(replica.cli("TTL", "idem:scan")) > 3600);
        replica.cli("REPLICAOF", "NO", "ONE");
        Store promoted = store(RedisClients.LETTUCE.standalone(replica.port()));
        // This is what a lost completion leaves: a record under a lease, whose entry has left the index.
        Claim claim = newClaim();
        promoted.claim(claim);
        replica.cli("KEYS", "idem:open:*").lines().forEach(key -> replica.cli("DEL", key));
        Store operator = store(RedisClients.JEDIS.standalone(replica.port()));

        scanAndPutOffTheNext(operator, replica);
        assertThat(listed(operator)).isEmpty();
        promoted.renew(claim.lapsed());

        assertThat(listed(operator)).containsExactly(claim.id());
    }

    @Test
    @Tag("soak")
    void aFailoverOfAnyNodeOfAClusterStartsAScan() throws Exception {
        List<RedisServer> nodes = RedisServer.cluster(1);
        nodes.forEach(this::open);
        for (RedisClients client : RedisClients.values()) {
            Store store = store(client.cluster(nodes));
            nodes.get(0).cli("-c", "DEL", "idem:scan");
            scanAndPutOffTheNext(store, nodes.get(0));
            Claim unindexed = leftInDoubtByTheFirstRelease(store);
            assertThat(listed(store)).doesNotContain(unindexed.id());

            nodes.get(3 + List.of(RedisClients.values()).indexOf(client)).cli("CLUSTER", "FAILOVER");

            await().ignoreExceptions().until(() -> listed(store).contains(unindexed.id()));
        }
    }

    @Test
    void aFullServerStillListsItsKeysInDoubt() throws Exception {
        Store store = store(RedisClients.LETTUCE.standalone(redis.port()));
        Claim claim = newClaim();
        store.claim(claim);
        store.renew(claim.lapsed());

        redis.cli("CONFIG", "SET", "maxmemory", "1");

        assertThat(listed(store)).containsExactly(claim.id());
    }

    /** A finished scan of a small store leaves its key for ten seconds, and a running one for a minute. */
    private void scanAndPutOffTheNext(Store store, RedisServer server) {
        await().pollDelay(Duration.ZERO).ignoreExceptions().until(() -> {
            listed(store);
            return Long.parseLong(server.cli("-c", "TTL", "idem:scan")) < 50;
        });
        server.cli("-c", "EXPIRE", "idem:scan", "86400");
    }

    private List<String> indexKeys() {
        return redis.cli("KEYS", "idem:open:*").lines().toList();
    }
}
