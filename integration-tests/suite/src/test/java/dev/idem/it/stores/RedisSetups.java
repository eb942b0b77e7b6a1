package dev.idem.it.stores;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static dev.idem.store.Store.Renewal.RENEWED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.internal.claim.StepRecords;
import dev.idem.it.rig.RedisClients;
import dev.idem.redis.RedisStore;
import dev.idem.servers.RedisServer;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Journal;
import dev.idem.store.JournalStore;
import dev.idem.store.Label;
import dev.idem.store.Store;
import dev.idem.store.Tally;
import dev.idem.test.Race;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Base64;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisStringCommands.SetOption;
import org.springframework.data.redis.core.types.Expiration;

/** What the tests of Redis set-ups share: opening a store, and using each of its features. */
public abstract class RedisSetups {
    protected static final Duration AMPLE = Duration.ofSeconds(10);
    private final Deque<AutoCloseable> opened = new ArrayDeque<>();
    /** The commands that docs/configuration.md requires, and the PING with which clients check a connection. */
    protected static final String LEAST =
            "~idem:* +@scripting +get +set +del +pexpire +pttl +time +scan +info +wait +ping";

    /** The same with what steps need. */
    protected static final String WITH_STEPS = LEAST + " +zadd +zrem +zrange +zlexcount";

    private static final byte[] SCAN_KEY = "idem:scan".getBytes(UTF_8);

    protected Label label = new Label(UUID.randomUUID().toString(), "pay", "", "");

    private final Map<Store, RedisConnectionFactory> factories = new HashMap<>();

    @AfterEach
    void closeWhatWasOpened() throws Exception {
        for (AutoCloseable each : opened) {
            each.close();
        }
    }

    protected <T extends AutoCloseable> T open(T resource) {
        opened.push(resource);
        return resource;
    }

    protected RedisStore store(RedisClients.Open client) {
        return store(client, RedisStore.Options.DEFAULTS);
    }

    protected RedisStore store(RedisClients.Open client, RedisStore.Options options) {
        RedisStore store = open(new RedisStore(open(client).factory(), options));
        factories.put(store, client.factory());
        return store;
    }

    protected Claim newClaim() {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        Digest id = new Digest(random.nextLong(), random.nextLong());
        Claim.Times times = new Claim.Times(600_000, 600_000, 600_000);
        return new Claim(id, random.nextLong(), Digest.NONE, Digest.NONE, false, false, times, label);
    }

    protected List<Claim> newClaims(int count) {
        return Stream.generate(this::newClaim).limit(count).toList();
    }

    /** Writes records in a crowd and in a batch, finds each of them alone, lists them as in doubt, and counts. */
    protected void assertEverythingWorks(Store store) {
        List<Claim> claims = newClaims(80);
        directly(store, redis -> redis.stringCommands().set(SCAN_KEY, SCAN_KEY));
        assertThat(Race.of(16, i -> store.claim(claims.get(i)))).containsOnly(ACQUIRED);
        assertThat(store.claimAll(claims.subList(16, 80))).containsOnly(ACQUIRED);
        assertThat(claims)
                .allSatisfy(claim -> assertThat(store.claim(claim.by(claim.owner() + 1, claim.times())))
                        .isInstanceOf(Found.Existing.class));

        assertThat(store.renewEach(claims, AMPLE)).hasSize(80).containsOnly(RENEWED);
        assertThat(store.isRunning(claims.get(0).id())).isTrue();
        assertThat(store.renewAll(claims.stream().map(Claim::lapsed).toList())).isTrue();
        assertThat(store.inDoubt(label.namespace(), 1000))
                .map(doubt -> doubt.claim().id())
                .containsExactlyInAnyOrderElementsOf(
                        claims.stream().map(Claim::id).toList());
        assertThat(store.inDoubt(label.namespace(), 5)).hasSize(5);
        assertThat(store.completeAll(claims)).isTrue();

        Claim unindexed = leftInDoubtByTheFirstRelease(store);
        assertThat(listed(store)).isEmpty();
        directly(store, redis -> redis.keyCommands().del(SCAN_KEY));
        await().pollDelay(Duration.ZERO).until(() -> listed(store).equals(List.of(unindexed.id())));

        byte[] large = new byte[200_000];
        assertThat(store.complete(unindexed, large)).isTrue();
        assertThat(Race.of(4, i -> store.claim(repeatOf(unindexed))))
                .allSatisfy(
                        found -> assertThat(((Found.Existing) found).result()).isEqualTo(large));

        List<Long> first = Race.of(8, store::increment);
        assertThat(Race.of(8, i -> store.increment(i) > first.get(i))).containsOnly(true);
    }

    /** Returns a claim as the engine makes it for an operation with steps, which is due at once. */
    protected Claim newClaimWithSteps() {
        Claim plain = newClaim();
        return StepRecords.mark(plain, new Journal(label.namespace(), "pay", true, 0, false, 0, new byte[] {1}));
    }

    /** Takes journals through each kind of write, and finds them in each listing. */
    protected void assertJournalsWork(Store store) {
        JournalStore journals = store.journals();
        journals.prepare();
        List<Claim> claims = Stream.generate(this::newClaimWithSteps).limit(8).toList();
        assertThat(Race.of(8, i -> store.claim(claims.get(i)))).containsOnly(ACQUIRED);
        store.renewAll(claims.stream().map(Claim::lapsed).toList());
        assertThat(due(store)).hasSize(8);

        assertThat(Race.of(
                        8,
                        i -> journals.save(
                                claims.get(i), claims.get(i).journal().next(i < 3, 0, new byte[9]))))
                .containsOnly(true);
        assertThat(journals.inDoubt(label.namespace(), 9)).hasSize(3);
        assertThat(journals.tallies(label.namespace())).map(Tally::pending).containsExactly(5L);

        for (Claim claim : claims) {
            Claim next = repeatOf(claim);
            assertThat(store.takeOver(next, claim.owner())).isTrue();
            assertThat(journals.find(claim.id()).journal().bytes()).hasSize(9);
            assertThat(store.complete(next, new byte[0])).isTrue();
        }
        assertThat(journals.pending(label.namespace(), 9)).isEmpty();
    }

    protected List<Digest> due(Store store) {
        return store.journals().due(label.namespace(), List.of("pay"), 1000).stream()
                .map(each -> each.claim().id())
                .toList();
    }

    protected List<Digest> listed(Store store) {
        return store.inDoubt(label.namespace(), 1000).stream()
                .map(doubt -> doubt.claim().id())
                .toList();
    }

    protected static Claim repeatOf(Claim claim) {
        return claim.by(ThreadLocalRandom.current().nextLong(), claim.times());
    }

    /** Writes a record as commit a95963c does, with no entry in the index, and with a lease that is over. */
    protected Claim leftInDoubtByTheFirstRelease(Store store) {
        Claim claim = newClaim();
        byte[] text = (label.namespace() + "\npay\n\n").getBytes(UTF_8);
        byte[] record = ByteBuffer.allocate(66 + text.length)
                .put(new byte[] {1, 'R'})
                .putLong(claim.owner())
                .put(new byte[32])
                .putLong(claim.times().doubt())
                .putLong(claim.times().ttl())
                .putLong(0)
                .put(text)
                .array();
        directly(
                store,
                redis -> redis.stringCommands()
                        .set(
                                keyOf(claim).getBytes(UTF_8),
                                record,
                                Expiration.milliseconds(claim.times().doubt()),
                                SetOption.upsert()));
        return claim;
    }

    protected static String keyOf(Claim claim) {
        return "idem:"
                + Base64.getUrlEncoder()
                        .withoutPadding()
                        .encodeToString(claim.id().bytes());
    }

    /** Uses the factory of a store that {@link #store} made. */
    protected void directly(Store store, Consumer<RedisConnection> commands) {
        try (RedisConnection redis = requireNonNull(factories.get(store)).getConnection()) {
            commands.accept(redis);
        }
    }

    /** Claims new keys until the store stops refusing them. */
    void awaitClaims(Store store) {
        await().ignoreException(IdemException.StoreUnavailable.class).until(() -> store.claim(newClaim()) == ACQUIRED);
    }

    /** Adds an ACL user for {@link RedisClients#standalone(int, String)}, and returns its name. */
    protected static String user(RedisServer server, String rules) {
        String name = "user" + UUID.randomUUID();
        String command = "ACL SETUSER " + name + " on >" + name + " " + rules;
        assertThat(server.cli(command.split(" ", -1))).isEqualTo("OK");
        return name;
    }
}
