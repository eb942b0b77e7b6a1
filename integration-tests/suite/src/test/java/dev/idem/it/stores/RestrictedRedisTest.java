package dev.idem.it.stores;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.it.rig.RedisClients;
import dev.idem.redis.RedisStore;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.RedisServer;
import dev.idem.store.Claim;
import dev.idem.store.Journal;
import dev.idem.store.Store;
import dev.idem.test.Race;
import java.io.ByteArrayOutputStream;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import java.util.logging.StreamHandler;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A Redis that denies keys or commands, and a replica that stops. */
@Tag("once")
class RestrictedRedisTest extends RedisSetups {
    private static final RedisStore.Options QUICK = new RedisStore.Options(Duration.ofMillis(500), false, true);

    private static RedisServer alone;
    private static RedisServer primary;
    private static RedisServer replica;
    private static RedisServer cloud;
    private static RedisServer cloudReplica;

    private final Logger logger = Logger.getLogger("dev.idem.redis");

    @BeforeAll
    static void start() {
        alone = new RedisServer();
        primary = new RedisServer();
        replica = primary.replicaThrough(primary.port());
        cloud = new RedisServer("rename-command INFO OFNI");
        cloudReplica = cloud.replicaThrough(cloud.port());
    }

    @AfterAll
    static void stop() {
        Stream.of(alone, primary, replica, cloud, cloudReplica).forEach(RedisServer::close);
    }

    @ParameterizedTest
    @EnumSource
    void everythingWorksForAUserWithOnlyIdemsKeysAndCommands(RedisClients client) throws Exception {
        primary.cli("FLUSHALL");

        Store store = store(client.standalone(primary.port(), user(primary, LEAST)));

        assertThat(primary.cli("DBSIZE")).isEqualTo("0");
        assertEverythingWorks(store);
        assertThat(replica.cli("KEYS", "*").lines()).isNotEmpty().allMatch(key -> key.startsWith("idem:"));
    }

    @ParameterizedTest
    @EnumSource
    void aUserWithAnotherKeyPrefixStopsStartUp(RedisClients client) {
        assertStartUpStops(client, alone, "~shop:* +@all", "NOPERM", "~idem:*");
    }

    @ParameterizedTest
    @ValueSource(strings = {"@scripting", "get", "set", "del", "pexpire", "pttl", "time"})
    void aDeniedCommandStopsStartUp(String command) {
        assertStartUpStops(RedisClients.LETTUCE, alone, LEAST + " -" + command, "+" + command);
    }

    @ParameterizedTest
    @ValueSource(strings = {"zadd", "zrem", "zrange", "zlexcount"})
    void aDeniedCommandForJournalsIsFoundWhenTheyAreFirstNeeded(String command) throws Exception {
        String user = user(alone, WITH_STEPS + " -" + command);
        Store store = store(RedisClients.LETTUCE.standalone(alone.port(), user));
        assertThat(store.journals().tallies(label.namespace())).isEmpty();

        assertThatThrownBy(store.journals()::prepare)
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("+" + command);

        alone.cli("ACL", "SETUSER", user, "+" + command);
        assertJournalsWork(store);
    }

    @Test
    void aSaveOfAJournalWaitsForTheReplica() throws Exception {
        Store store = store(RedisClients.LETTUCE.standalone(primary.port()), QUICK);
        Claim claim = newClaimWithSteps();
        store.claim(claim);
        Journal next = claim.journal().next(false, Journal.SAME_DUE, new byte[0]);

        replica.daemon().signal("STOP");
        try {
            assertThatThrownBy(() -> store.journals().save(claim, next))
                    .isInstanceOf(IdemException.StoreUnavailable.class)
                    .hasMessageContaining(replica.address());
        } finally {
            replica.daemon().signal("CONT");
        }
        awaitClaims(store);
    }

    @Test
    void oneLostReplyDuringStartUpIsNotTakenForARefusalOfBatches() throws Exception {
        FaultyLink link = open(new FaultyLink(alone.port()));
        // The number of keys in the call with which the trial looks for shards.
        link.loseReplyTo("\r\n129\r\n");
        Store store = store(RedisClients.JEDIS.standalone(link.port(), user(alone, LEAST)));
        alone.cli("CONFIG", "RESETSTAT");

        assertThat(store.claimAll(newClaims(50))).containsOnly(ACQUIRED);

        assertThat(alone.cli("INFO", "commandstats")).containsPattern("cmdstat_evalsha:calls=[12],");
    }

    @Test
    @Tag("soak")
    void jedisRenewsOnAClusterThatWillNotNameItsNodes() throws Exception {
        List<RedisServer> nodes = RedisServer.cluster(0);
        nodes.forEach(node -> open(node).cli("ACL", "SETUSER", "default", "-cluster|nodes"));
        Store store = store(RedisClients.JEDIS.cluster(nodes));
        List<Claim> claims = newClaims(50);
        store.claimAll(claims);

        assertThat(store.renewEach(claims, AMPLE)).containsOnly(Store.Renewal.RENEWED);
    }

    @Test
    void aWrongPasswordStopsStartUp() {
        assertStartUpStops(RedisClients.LETTUCE, alone, LEAST + " resetpass >another", "WRONGPASS", "password");
    }

    @Test
    void theAddressOfAReplicaStopsStartUp() {
        assertStartUpStops(RedisClients.LETTUCE, replica, LEAST, "READONLY", "primary");
    }

    @Test
    void aRefusalThatIsFoundAfterStartUpIsNamedByEachCallUntilItIsMended() throws Exception {
        String user = user(alone, LEAST + " -time");
        FaultyLink link = open(new FaultyLink(alone.port()));
        link.down(true);
        Store store = store(RedisClients.LETTUCE.standalone(link.port(), user));
        link.down(false);

        assertThatThrownBy(() -> store.claim(newClaim()))
                .isInstanceOf(IdemException.StoreUnavailable.class)
                .hasCauseInstanceOf(SetupException.class)
                .hasMessageContaining("+time");

        alone.cli("ACL", "SETUSER", user, "+time");
        assertThat(store.claim(newClaim())).isEqualTo(ACQUIRED);
    }

    @Test
    void aFullServerIsTriedOnceItHasRoom() throws Exception {
        RedisServer full = open(new RedisServer("maxmemory 1"));
        Store store = store(RedisClients.LETTUCE.standalone(full.port()));
        assertThatThrownBy(() -> store.claim(newClaim())).hasMessageContaining("OOM");

        full.cli("CONFIG", "SET", "maxmemory", "0");

        assertThat(store.claim(newClaim())).isEqualTo(ACQUIRED);
    }

    @ParameterizedTest
    @EnumSource
    void withAReplicaADeniedWaitStopsStartUp(RedisClients client) {
        assertStartUpStops(client, primary, LEAST + " -wait", "WAIT", "idem.redis.wait-for-replica=false");
    }

    @Test
    void waitMayBeDeniedIfThereIsNoReplicaOrNoneIsWaitedFor() throws Exception {
        assertEverythingWorks(store(RedisClients.LETTUCE.standalone(alone.port(), user(alone, LEAST + " -wait"))));
        assertEverythingWorks(store(
                RedisClients.LETTUCE.standalone(primary.port(), user(primary, LEAST + " -wait -info")),
                new RedisStore.Options(Duration.ofSeconds(2), false, false)));
    }

    @Test
    void withNeitherInfoNorWaitStartUpStopsSinceAReplicaCouldGoUnseen() {
        assertStartUpStops(
                RedisClients.LETTUCE, alone, LEAST + " -wait -info", "INFO", "WAIT", "wait-for-replica=false");
    }

    @ParameterizedTest
    @EnumSource
    void withoutInfoInScriptsAClaimStillWaitsForTheReplica(RedisClients client) throws Exception {
        // Only the link knows the new name of INFO, so the command works outside scripts alone.
        FaultyLink link = open(new FaultyLink(cloud.port()));
        link.rewrite("\r\nINFO\r\n", "\r\nOFNI\r\n");
        Store store = store(client.standalone(link.port()), QUICK);

        assertRefusedWhileFrozen(cloudReplica, store, cloudReplica.address());
        assertEverythingWorks(store(client.standalone(link.port())));
    }

    @ParameterizedTest
    @EnumSource
    void withoutInfoAClaimStillWaitsForTheReplica(RedisClients client) throws Exception {
        String user = user(primary, LEAST + " -info");

        assertRefusedWhileFrozen(replica, store(client.standalone(primary.port(), user), QUICK), "replica");
        assertEverythingWorks(store(client.standalone(primary.port(), user)));
    }

    @Test
    void withoutInfoAServerWorksAloneAndALaterReplicaIsWaitedFor() throws Exception {
        Supplier<String> log = captureLog();
        RedisServer server = open(new RedisServer());
        Store store = store(RedisClients.LETTUCE.standalone(server.port(), user(server, LEAST + " -info")));
        assertThat(log.get()).contains("No replica answered WAIT");
        assertEverythingWorks(store);

        RedisServer late = open(server.replicaThrough(server.port()));
        await().until(() -> {
            server.cli("CONFIG", "RESETSTAT");
            newClaims(5).forEach(store::claim);
            return server.cli("INFO", "commandstats").contains("cmdstat_wait:calls=5,");
        });

        late.close();
        assertThatThrownBy(() -> store.claim(newClaim())).hasMessageContaining("replica");
    }

    @Test
    void claimsGoOnWaitingIfInfoIsDeniedAfterStartUp() throws Exception {
        String user = user(primary, LEAST);
        Store store = store(RedisClients.LETTUCE.standalone(primary.port(), user), QUICK);

        primary.cli("ACL", "SETUSER", user, "-info");

        assertRefusedWhileFrozen(replica, store, "replica");
    }

    @ParameterizedTest
    @EnumSource
    void aFrozenReplicaIsNamedWithTheWaysToChoose(RedisClients client) throws Exception {
        Store store = store(client.standalone(primary.port()), QUICK);

        assertRefusedWhileFrozen(
                replica, store, replica.address(), "repl-timeout", "idem.redis.wait-for-replica=false");
    }

    @Test
    void aReplicaThatIsFrozenAtStartUpIsAnOutageEvenUnderAShortTimeout() throws Exception {
        RedisClients.Open client = RedisClients.LETTUCE.standalone(primary.port());
        replica.daemon().signal("STOP");
        Store store;
        try {
            store = store(client, new RedisStore.Options(Duration.ofMillis(50), false, true));
            assertThatThrownBy(() -> store.claim(newClaim())).isInstanceOf(IdemException.StoreUnavailable.class);
        } finally {
            replica.daemon().signal("CONT");
        }

        awaitClaims(store);
    }

    @Test
    void whenRedisDropsItsReplicaClaimsGoOnWithAWarningUnlessRedisRequiresOne() throws Exception {
        RedisServer server = open(new RedisServer());
        RedisServer lost = open(server.replicaThrough(server.port()));
        Store store = store(RedisClients.LETTUCE.standalone(server.port()), QUICK);

        Supplier<String> log = captureLog();

        lost.close();

        awaitClaims(store);
        assertThat(log.get()).contains("no longer", lost.address(), "min-replicas-to-write");
        server.cli("CONFIG", "SET", "min-replicas-to-write", "1");
        assertThatThrownBy(() -> store.claim(newClaim())).hasMessageContaining("NOREPLICAS");
    }

    private Supplier<String> captureLog() {
        // An application that an earlier test started in this JVM may have turned the root logger off.
        logger.setLevel(Level.INFO);
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        StreamHandler handler = new StreamHandler(text, new SimpleFormatter());
        logger.addHandler(handler);
        open(() -> logger.removeHandler(handler));
        return () -> {
            handler.flush();
            return text.toString(UTF_8);
        };
    }

    private void assertStartUpStops(RedisClients client, RedisServer server, String rules, String... words) {
        String user = user(server, rules);
        assertThatThrownBy(() -> store(client.standalone(server.port(), user)))
                .isInstanceOf(SetupException.class)
                .hasMessageContainingAll(words);
    }

    /** Several callers at once, since those that queue behind a WAIT run out of time in another way. */
    private void assertRefusedWhileFrozen(RedisServer frozen, Store store, String... words) {
        frozen.daemon().signal("STOP");
        try {
            Race.of(
                    4,
                    i -> assertThatThrownBy(() -> store.claim(newClaim()))
                            .isInstanceOf(IdemException.StoreUnavailable.class)
                            .hasMessageContainingAll(words));
        } finally {
            frozen.daemon().signal("CONT");
        }
        awaitClaims(store);
    }
}
