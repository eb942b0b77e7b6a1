package dev.idem.it.stores;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Store.Renewal.RENEWED;
import static dev.idem.store.Store.Renewal.UNKNOWN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.it.rig.RedisClients;
import dev.idem.redis.RedisStore;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.RedisServer;
import dev.idem.servers.ShardingProxy;
import dev.idem.store.Claim;
import dev.idem.store.Label;
import dev.idem.store.Store;
import dev.idem.test.JournalContract;
import dev.idem.test.Race;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Several shards behind one address, to which the client speaks as if it were one server. */
@Tag("once")
class ShardedRedisTest extends RedisSetups {
    private static RedisServer checksSlots;

    @BeforeAll
    static void start() {
        checksSlots = RedisServer.clusterOfOne();
    }

    @AfterAll
    static void stop() {
        checksSlots.close();
    }

    @ParameterizedTest
    @EnumSource
    void everythingWorksOnAServiceThatChecksSlots(RedisClients client) throws Exception {
        checksSlots.cli("FLUSHALL");

        Store store = store(client.standalone(checksSlots.port()));

        assertThat(checksSlots.cli("DBSIZE")).isEqualTo("0");
        assertEverythingWorks(store);
        assertJournalsWork(store);
    }

    @ParameterizedTest
    @EnumSource
    void everythingWorksBehindAProxyThatDoesNotCheck(RedisClients client) throws Exception {
        List<RedisServer> shards = shards(3);

        Store store = store(client.through(proxy(evenly(shards))));

        assertThat(shards).map(shard -> shard.cli("DBSIZE")).containsOnly("0");
        assertEverythingWorks(store);
        assertJournalsWork(store);
        assertThat(shards).map(shard -> shard.cli("DBSIZE")).doesNotContain("0");
    }

    @Test
    void noRecordIsMisplacedThoughTwoRandomKeysMostlyShareAShard() throws Exception {
        List<RedisServer> shards = shards(2);
        RedisClients.Open client =
                open(RedisClients.LETTUCE.through(proxy(Map.of(shards.get(0), 7, shards.get(1), 1))));

        for (int start = 0; start < 8; start++) {
            try (RedisStore store = new RedisStore(client.factory(), RedisStore.Options.DEFAULTS)) {
                List<Claim> claims = newClaims(60);
                assertThat(store.claimAll(claims)).containsOnly(ACQUIRED);
                assertThat(claims).allMatch(store::release);
            }
        }
    }

    @Test
    @Tag("soak")
    void theKeysInDoubtOfThirtyShardsAreAllListed() throws Exception {
        assertEverythingWorks(store(RedisClients.LETTUCE.through(proxy(evenly(shards(30))))));
    }

    @Test
    void aShardThatIsDownFailsOnlyItsOwnKeys() throws Exception {
        List<RedisServer> shards = shards(2);
        Store store = store(RedisClients.LETTUCE.through(proxy(evenly(shards))));
        List<Claim> claims = newClaims(32);
        store.claimAll(claims);
        shards.get(1).close();

        List<Long> renewals = Race.of(
                32,
                i -> Stream.generate(() -> catchThrowable(() -> store.renew(claims.get(i))))
                        .limit(10)
                        .filter(Objects::isNull)
                        .count());

        assertThat(renewals).containsOnly(0L, 10L);
        assertThat(renewals)
                .filteredOn(count -> count > 0)
                .hasSize(shards.get(0).recordKeys().size());
    }

    @ParameterizedTest
    @EnumSource
    void aShardThatIsDownLeavesOnlyItsOwnRenewalsUnknown(RedisClients client) throws Exception {
        List<RedisServer> shards = shards(2);
        Store store = store(client.through(proxy(evenly(shards))));
        List<Claim> claims = newClaims(64);
        store.claimAll(claims);
        List<String> healthy = shards.get(0).recordKeys();
        shards.get(0).cli("SCRIPT", "FLUSH");

        shards.get(1).close();

        assertThat(store.renewEach(claims, AMPLE))
                .isEqualTo(claims.stream()
                        .map(claim -> healthy.contains(keyOf(claim)) ? RENEWED : UNKNOWN)
                        .toList());
    }

    @Test
    void theOtherShardsTakeClaimsWhileTheOneWithTheIndexIsDown() throws Exception {
        List<RedisServer> shards = shards(2);
        Store store = store(RedisClients.LETTUCE.through(proxy(evenly(shards))));
        List<Claim> claims = newClaims(64);
        store.claimAll(claims);
        int withIndex = shards.get(0).cli("KEYS", "idem:open:*").isEmpty() ? 1 : 0;
        List<String> healthy = shards.get(1 - withIndex).recordKeys();
        claims.forEach(store::release);

        shards.get(withIndex).close();

        assertThat(claims)
                .filteredOn(claim -> healthy.contains(keyOf(claim)))
                .map(store::claim)
                .containsOnly(ACQUIRED);
        assertThat(shards.get(1 - withIndex).cli("KEYS", "idem:open:*")).isNotEmpty();
    }

    @Test
    void whileAShardIsDownTheOthersAreListedAndTrimmedAndItsEntriesStay() throws Exception {
        List<RedisServer> shards = shards(2);
        Store store = store(
                RedisClients.LETTUCE.through(proxy(evenly(shards))),
                new RedisStore.Options(Duration.ofMillis(500), false, true));
        shards.forEach(shard -> shard.cli("FLUSHALL"));
        shards.forEach(shard -> shard.cli("SET", "idem:scan", "not due"));
        List<Claim> claims = newClaims(64);
        store.claimAll(claims);
        store.renewAll(claims.stream().map(Claim::lapsed).toList());
        int withIndex = shards.get(0).cli("KEYS", "idem:open:*").isEmpty() ? 1 : 0;
        RedisServer up = shards.get(withIndex);
        List<String> keys = up.recordKeys();
        List<Claim> healthy =
                claims.stream().filter(claim -> keys.contains(keyOf(claim))).toList();
        List<String> warnings = new CopyOnWriteArrayList<>();
        Logger log = Logger.getLogger("dev.idem.redis.IndexReader");
        // An application of an earlier test may have left the root level at OFF.
        log.setLevel(Level.WARNING);
        log.setFilter(entry -> warnings.add(entry.getLevel() + " " + entry.getMessage()));
        open(() -> log.setFilter(null));

        shards.get(1 - withIndex).close();

        assertThat(listed(store))
                .containsExactlyInAnyOrderElementsOf(
                        healthy.stream().map(Claim::id).toList());
        assertThat(warnings).singleElement().asString().contains("WARNING", "partial");
        store.completeAll(healthy);
        String page = up.cli("KEYS", "idem:open:*}:*");
        String bytesLeft = String.valueOf(2 + 24 * (claims.size() - healthy.size()));
        await().until(() -> listed(store).isEmpty() && up.cli("STRLEN", page).equals(bytesLeft));
    }

    @Test
    void theOtherShardsTakeAndListJournalsWhileTheOneWithTheirIndexIsDown() throws Exception {
        // This proxy hashes the whole key. For one namespace in eight, it would put all four sets on the same shard.
        label = new Label("orders", "pay", "", "");
        List<RedisServer> shards = shards(2);
        Store store = store(RedisClients.LETTUCE.through(proxy(evenly(shards))));
        List<Claim> claims = Stream.generate(this::newClaimWithSteps).limit(40).toList();
        claims.forEach(store::claim);
        int withIndex = shards.get(0).cli("KEYS", "*:journals:*").isEmpty() ? 1 : 0;
        List<String> keys = shards.get(1 - withIndex).recordKeys();
        List<Claim> healthy =
                claims.stream().filter(claim -> keys.contains(keyOf(claim))).toList();
        claims.forEach(store::release);

        shards.get(withIndex).close();

        store.journals().prepare();
        assertThat(healthy).map(claim -> store.claim(claim.lapsed())).containsOnly(ACQUIRED);
        assertThat(due(store))
                .containsExactlyInAnyOrderElementsOf(
                        healthy.stream().map(Claim::id).toList());
    }

    @Nested
    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    class JournalsBehindAProxy extends JournalContract {
        private final List<RedisServer> shards = List.of(new RedisServer(), new RedisServer());
        private final ShardingProxy proxy = new ShardingProxy(evenly(shards));
        private final RedisClients.Open client = RedisClients.LETTUCE.through(proxy);
        private final RedisStore store = new RedisStore(client.factory(), RedisStore.Options.DEFAULTS);

        JournalsBehindAProxy() throws Exception {}

        @AfterAll
        void close() throws Exception {
            store.close();
            client.close();
            proxy.close();
            shards.forEach(RedisServer::close);
        }

        @Override
        protected Store store() {
            return store;
        }
    }

    @Test
    void aKeyIsNotTakenOverUnlessItsNewOwnerIsInTheIndex() throws Exception {
        String user = user(checksSlots, LEAST);
        Store store = store(RedisClients.JEDIS.standalone(checksSlots.port(), user));
        Claim claim = newClaim();
        store.claim(claim);
        store.renew(claim.lapsed());

        // From here on, records can be written and the index cannot.
        checksSlots.cli("ACL", "SETUSER", user, "resetkeys", "~" + keyOf(claim));
        assertThatThrownBy(() -> store.takeOver(repeatOf(claim), claim.owner()))
                .isInstanceOf(IdemException.StoreUnavailable.class);

        assertThat(store(RedisClients.JEDIS.standalone(checksSlots.port())).inDoubt(label.namespace(), 10))
                .map(doubt -> doubt.claim().owner())
                .containsExactly(claim.owner());
    }

    @Test
    void oneShardThatEvictsStopsStartUp() {
        RedisServer evicting = open(new RedisServer("maxmemory 100mb", "maxmemory-policy allkeys-lru"));
        ShardingProxy proxy = proxy(Map.of(open(new RedisServer()), 3, evicting, 1));

        assertThatThrownBy(() -> store(RedisClients.LETTUCE.through(proxy)))
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("allkeys-lru");
    }

    @ParameterizedTest
    @EnumSource
    @Tag("soak")
    void aReplicaBehindAProxyWithoutWaitStopsStartUp(RedisClients client) throws Exception {
        List<RedisServer> shards = shards(2);
        open(shards.get(1).replicaThrough(shards.get(1).port()));
        ShardingProxy proxy = proxy(evenly(shards));

        assertThatThrownBy(() -> store(client.through(proxy)))
                .isInstanceOf(SetupException.class)
                .hasMessageContainingAll("WAIT", "idem.redis.wait-for-replica=false");
        assertEverythingWorks(
                store(client.through(proxy), new RedisStore.Options(Duration.ofSeconds(2), false, false)));
    }

    @ParameterizedTest
    @EnumSource
    @Tag("soak")
    void aPlainClientOnOneNodeOfALargerClusterStopsStartUp(RedisClients client) {
        List<RedisServer> nodes = RedisServer.cluster(0);
        nodes.forEach(this::open);

        assertThatThrownBy(() -> store(client.standalone(nodes.get(0).port())))
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("spring.data.redis.cluster.nodes");
        assertThat(nodes).map(node -> node.cli("DBSIZE")).containsOnly("0");
    }

    @Test
    void aServiceThatIsDownAtStartUpIsTriedBeforeTheFirstCall() throws Exception {
        FaultyLink link = open(new FaultyLink(checksSlots.port()));
        link.down(true);
        Store store = store(RedisClients.LETTUCE.standalone(link.port()));
        assertThatThrownBy(() -> store.claim(newClaim())).isInstanceOf(IdemException.StoreUnavailable.class);

        link.down(false);

        assertThat(store.claimAll(newClaims(10))).containsOnly(ACQUIRED);
    }

    @Test
    void oneServerGetsABatchInOneCallUntilItIsSharded() throws Exception {
        RedisServer plain = open(new RedisServer());
        FaultyLink link = open(new FaultyLink(plain.port()));
        Store store = store(RedisClients.LETTUCE.standalone(link.port()));
        plain.cli("CONFIG", "RESETSTAT");

        store.claimAll(newClaims(100));
        assertThat(plain.cli("INFO", "commandstats")).contains("cmdstat_evalsha:calls=1,");

        link.redirect(checksSlots.port());
        link.cut();
        await().ignoreException(IdemException.StoreUnavailable.class)
                .untilAsserted(() -> assertThat(store.claimAll(newClaims(10))).containsOnly(ACQUIRED));
    }

    @Nested
    @Tag("soak")
    class TheContractOnAServiceThatChecksSlots extends RedisStoresTest.Through {
        TheContractOnAServiceThatChecksSlots() {
            super(() -> RedisClients.JEDIS.standalone(checksSlots.port()));
        }
    }

    @Nested
    @Tag("soak")
    class TheContractBehindAProxy extends RedisStoresTest.Through {
        TheContractBehindAProxy() {
            // These servers outlive each test, and end with the JVM.
            super(() -> RedisClients.LETTUCE.through(
                    new ShardingProxy(evenly(List.of(new RedisServer(), new RedisServer())))));
        }
    }

    private List<RedisServer> shards(int count) {
        return Stream.generate(() -> open(new RedisServer())).limit(count).toList();
    }

    private static Map<RedisServer, Integer> evenly(List<RedisServer> shards) {
        return shards.stream().collect(Collectors.toMap(shard -> shard, shard -> 1));
    }

    private ShardingProxy proxy(Map<RedisServer, Integer> weights) {
        return open(new ShardingProxy(weights));
    }
}
