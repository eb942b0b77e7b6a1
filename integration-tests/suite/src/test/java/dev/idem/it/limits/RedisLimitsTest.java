package dev.idem.it.limits;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Store.Renewal.RENEWED;
import static dev.idem.store.Store.Renewal.UNKNOWN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.partitioningBy;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.it.rig.RedisClients;
import dev.idem.it.stores.RedisSetups;
import dev.idem.redis.RedisStore;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.RedisServer;
import dev.idem.servers.ShardingProxy;
import dev.idem.store.Claim;
import dev.idem.store.Found;
import dev.idem.store.Store;
import dev.idem.test.Race;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What large results, many keys and many leases cost Redis and the heap. */
@Tag("soak")
@Tag("limits")
@Timeout(120)
class RedisLimitsTest extends RedisSetups {
    private static final int LARGE = 900_000;

    /** The control is a plain GET of each record, which is what a cache of the same results would send. */
    @ParameterizedTest
    @CsvSource({
        "LETTUCE,190,+getrange",
        "JEDIS,190,+getrange",
        "REDISSON,190,+getrange",
        "LETTUCE,1900,+getrange",
        "LETTUCE,190,-getrange"
    })
    void manyLargeReplaysAtOnceMakeNoScriptSlow(RedisClients client, int replays, String permission) throws Exception {
        RedisServer redis = open(new RedisServer("slowlog-max-len 100000"));
        RedisStore.Options patient = new RedisStore.Options(Duration.ofSeconds(30), false, true);
        Store store = store(client.standalone(redis.port(), user(redis, LEAST + " " + permission)), patient);
        byte[] result = new byte[LARGE];
        new Random(1).nextBytes(result);
        List<Claim> claims = newClaims(190);
        store.claimAll(claims);
        claims.forEach(claim -> store.complete(claim, result));
        redis.cli("CONFIG", "RESETSTAT");
        claims.forEach(claim ->
                directly(store, plain -> plain.stringCommands().get(keyOf(claim).getBytes(UTF_8))));
        double plainMicros = microsPerCall(redis, "get");
        redis.cli("CONFIG", "RESETSTAT");

        List<Boolean> equal = Race.of(
                replays,
                i -> Arrays.equals(((Found.Existing) store.claim(repeatOf(claims.get(i % 190)))).result(), result));

        assertThat(equal).containsOnly(true);
        System.out.printf(
                "Limits: %s %s, %d replays of 900 KB: %d scripts of %.0f us on average, %s; a plain GET takes %.0f us%n",
                client,
                permission,
                replays,
                redis.calls("evalsha"),
                microsPerCall(redis, "evalsha"),
                redis.cli("INFO", "latencystats")
                        .lines()
                        .filter(line -> line.contains("_evalsha:"))
                        .toList(),
                plainMicros);
        // A script reads the first 16 KiB of at most nine records, or else one whole record.
        long reads = redis.calls(permission.equals("+getrange") ? "getrange" : "get");
        assertThat(reads)
                .isPositive()
                .isLessThanOrEqualTo(redis.calls("evalsha") * (permission.equals("+getrange") ? 9 : 2));
    }

    @ParameterizedTest
    @ValueSource(ints = {100_000, 1_000_000})
    void aListingCostsTheSameHoweverManyKeysAreDone(int done) throws Exception {
        RedisServer redis = open(new RedisServer());
        for (int from = 0; from < done; from += 100_000) {
            redis.cli(
                    "EVAL",
                    "for i = ARGV[1], ARGV[1] + 99999 do redis.call('SET', string.format('idem:%022d', i), '\\1D' .. ('x'):rep(74)) end",
                    "0",
                    String.valueOf(from));
        }
        Store store = store(RedisClients.LETTUCE.standalone(redis.port()));
        Store other = store(RedisClients.LETTUCE.standalone(redis.port()));
        List<Claim> open = newClaims(1000);
        store.claimAll(open);
        store.renewAll(open.stream().limit(100).map(Claim::lapsed).toList());
        Claim old = leftInDoubtByTheFirstRelease(store);

        long start = System.nanoTime();
        assertThat(listed(store)).hasSizeGreaterThanOrEqualTo(100);
        await().atMost(Duration.ofSeconds(100)).until(() -> Long.parseLong(redis.cli("TTL", "idem:scan")) > 60);
        long scanMillis = millisSince(start);
        redis.cli("CONFIG", "RESETSTAT");
        start = System.nanoTime();
        assertThat(listed(other)).hasSize(101).contains(old.id());

        System.out.printf(
                "Limits: %d keys done, 900 running, 101 in doubt: a listing takes %d ms; the one scan took %d ms, and the next is in %s s%n",
                done, millisSince(start), scanMillis, redis.cli("TTL", "idem:scan"));
        assertThat(redis.calls("scan")).isZero();
        assertThat(redis.calls("get") + redis.calls("getrange")).isLessThan(1200);
    }

    @ParameterizedTest
    @EnumSource
    void aHundredThousandLeasesAreRenewedInEachSetUpWithRedisFiveMillisecondsAway(RedisClients client)
            throws Exception {
        FaultyLink alone = open(new FaultyLink(open(new RedisServer()).port()));
        renewAHundredThousand(client + " alone", store(client.standalone(alone.port())), List.of(alone));

        RedisServer first = open(new RedisServer());
        RedisServer second = open(new RedisServer());
        ShardingProxy proxy = open(new ShardingProxy(Map.of(first, 1, second, 1)));
        FaultyLink toProxy = open(new FaultyLink(proxy.port()));
        renewAHundredThousand(
                client + " behind twemproxy", store(client.throughProxyAt(toProxy.port())), List.of(toProxy));

        List<RedisServer> nodes = cluster();
        List<FaultyLink> links = announceLinks(nodes);
        Store store = store(client.cluster(nodes));
        renewAHundredThousand(client + " on a Cluster", store, links);
        assertEverythingWorks(store);

        List<Claim> claims = newClaims(300);
        store.claimAll(claims);
        List<String> silent = nodes.get(1).recordKeys();
        links.get(1).freeze(true);
        for (int round = 0; round < 3; round++) {
            assertThat(store.renewEach(claims, Duration.ofSeconds(1)))
                    .isEqualTo(claims.stream()
                            .map(claim -> silent.contains(keyOf(claim)) ? UNKNOWN : RENEWED)
                            .toList());
        }
        links.get(1).freeze(false);
        await().until(() -> !store.renewEach(claims, Duration.ofSeconds(1)).contains(UNKNOWN));

        links.get(2).swallowReplyTo("EVALSHA");
        assertThat(store.renewEach(claims, Duration.ofSeconds(1))).contains(UNKNOWN);
        await().atMost(Duration.ofSeconds(1))
                .until(() ->
                        store.renewEach(claims, Duration.ofSeconds(1)).stream().allMatch(RENEWED::equals));
    }

    @ParameterizedTest
    @EnumSource
    void aSilentNodeHoldsUpNeitherTheRenewalsNorTheListingOfTheOthers(RedisClients client) throws Exception {
        List<RedisServer> nodes = cluster();
        List<FaultyLink> links = announceLinks(nodes);
        Store store = store(client.cluster(nodes));
        nodes.get(0).cli("-c", "SET", "idem:scan", "not due");
        List<List<Claim>> batches =
                Stream.generate(() -> newClaims(1000)).limit(10).toList();
        Race.of(batches.size(), i -> batches.get(i).stream().map(store::claim).toList());
        List<Claim> inDoubt = newClaims(60);
        store.claimAll(inDoubt);
        store.renewAll(inDoubt.stream().map(Claim::lapsed).toList());
        int withoutIndex = nodes.get(0).cli("KEYS", "idem:open:*").isEmpty() ? 0 : 1;
        Set<String> silent = Set.copyOf(nodes.get(withoutIndex).recordKeys());
        links.get(withoutIndex).freeze(true);

        long start = System.nanoTime();
        for (List<Claim> batch : batches) {
            assertThat(store.renewEach(batch, Duration.ofSeconds(2)))
                    .isEqualTo(batch.stream()
                            .map(claim -> silent.contains(keyOf(claim)) ? UNKNOWN : RENEWED)
                            .toList());
        }
        long renewing = millisSince(start);
        // A wait in each batch would make this 20 s.
        assertThat(renewing).isLessThan(10_000);
        assertThat(listed(store))
                .containsExactlyInAnyOrderElementsOf(inDoubt.stream()
                        .filter(claim -> !silent.contains(keyOf(claim)))
                        .map(Claim::id)
                        .toList());
        System.out.printf(
                "Limits: %s, with one of three nodes silent, 10,000 leases take %d ms to renew and %d ms to list%n",
                client, renewing, millisSince(start) - renewing);

        links.get(withoutIndex).freeze(false);
        await().ignoreException(IdemException.StoreUnavailable.class)
                .until(() -> !store.renewEach(batches.get(0), AMPLE).contains(UNKNOWN));
    }

    @ParameterizedTest
    @EnumSource
    void theCallsThatWaitForASilentNodeLeaveRoomForThoseOfTheOthers(RedisClients client) throws Exception {
        List<RedisServer> nodes = cluster();
        List<FaultyLink> links = announceLinks(nodes);
        Store store = store(client.cluster(nodes), new RedisStore.Options(Duration.ofSeconds(1), false, true));
        List<Claim> claims = newClaims(1200);
        store.claimAll(claims);
        Set<String> onFirstNode = Set.copyOf(nodes.get(0).recordKeys());
        Map<Boolean, List<Claim>> bySilence =
                claims.stream().collect(partitioningBy(claim -> onFirstNode.contains(keyOf(claim))));
        links.get(0).freeze(true);

        assertThatThrownBy(() -> store.completeAll(bySilence.get(true)))
                .isInstanceOf(IdemException.StoreUnavailable.class);

        assertThat(store.completeAll(bySilence.get(false))).isTrue();
    }

    @ParameterizedTest
    @CsvSource({"LETTUCE,3", "LETTUCE,1", "JEDIS,3", "REDISSON,3"})
    void resultsThatAStalledClusterNeverTakesDoNotPileUp(RedisClients client, int stalled) throws Exception {
        List<RedisServer> nodes = cluster();
        Store store = store(client.cluster(nodes), new RedisStore.Options(Duration.ofMillis(500), false, true));
        List<Claim> all = newClaims(200);
        store.claimAll(all);
        List<String> onFirstNode = nodes.get(0).recordKeys();
        List<Claim> claims =
                all.stream().filter(claim -> onFirstNode.contains(keyOf(claim))).toList();
        byte[] result = new byte[LARGE];
        long before = heapInUse();
        nodes.stream().limit(stalled).forEach(node -> node.daemon().signal("STOP"));
        long grown;
        try {
            Race.of(30, thread -> {
                Claim claim = claims.get(thread);
                for (int i = 0; i < 16; i++) {
                    assertThatThrownBy(() -> store.complete(claim, result))
                            .isInstanceOf(IdemException.StoreUnavailable.class);
                }
                return thread;
            });
            grown = heapInUse() - before;
        } finally {
            nodes.forEach(node -> node.daemon().signal("CONT"));
        }

        System.out.printf(
                "Limits: %s, 480 results of 900 KB for a Cluster with %d nodes stalled leave %d MiB on the heap%n",
                client, stalled, grown >> 20);
        assertThat(grown).isLessThan(128L << 20);
        await().atMost(Duration.ofSeconds(40))
                .ignoreException(IdemException.StoreUnavailable.class)
                .until(() -> store.claim(newClaim()) == ACQUIRED);
    }

    private void renewAHundredThousand(String setUp, Store store, List<FaultyLink> links) {
        List<Claim> claims = newClaims(1000);
        store.claimAll(claims);
        links.forEach(link -> link.delay(Duration.ofMillis(5)));
        long start = System.nanoTime();
        for (int call = 0; call < 100; call++) {
            assertThat(store.renewEach(claims, AMPLE)).containsOnly(RENEWED);
        }
        System.out.printf("Limits: %s, 100 renewals of 1,000 leases take %d ms%n", setUp, millisSince(start));
        links.forEach(link -> link.delay(Duration.ZERO));
    }

    private List<RedisServer> cluster() {
        List<RedisServer> nodes = RedisServer.cluster(0);
        nodes.forEach(this::open);
        return nodes;
    }

    /** Makes the nodes give clients the address of a link to them. */
    private List<FaultyLink> announceLinks(List<RedisServer> nodes) {
        List<FaultyLink> links =
                nodes.stream().map(node -> open(new FaultyLink(node.port()))).toList();
        for (int i = 0; i < nodes.size(); i++) {
            nodes.get(i)
                    .cli(
                            "CONFIG",
                            "SET",
                            "cluster-announce-port",
                            String.valueOf(links.get(i).port()));
        }
        await().until(() -> nodes.stream()
                .map(node -> node.cli("CLUSTER", "NODES"))
                .allMatch(view -> links.stream().allMatch(link -> view.contains(":" + link.port() + "@"))));
        return links;
    }

    private static double microsPerCall(RedisServer redis, String command) {
        return Pattern.compile("cmdstat_" + command + ":.*usec_per_call=([\\d.]+)")
                .matcher(redis.cli("INFO", "commandstats"))
                .results()
                .mapToDouble(match -> Double.parseDouble(match.group(1)))
                .sum();
    }

    private static long millisSince(long start) {
        return Duration.ofNanos(System.nanoTime() - start).toMillis();
    }

    private static long heapInUse() {
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
