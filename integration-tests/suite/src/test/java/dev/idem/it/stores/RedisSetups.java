package dev.idem.it.stores;

import static dev.idem.store.Found.Signal.ACQUIRED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.idem.IdemException;
import dev.idem.it.rig.RedisClients;
import dev.idem.redis.RedisStore;
import dev.idem.servers.RedisServer;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import dev.idem.test.Race;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;

/** What the tests of Redis set-ups share: opening a store, and using each of its features. */
abstract class RedisSetups {
    private final Deque<AutoCloseable> opened = new ArrayDeque<>();
    private final Label label = new Label(UUID.randomUUID().toString(), "pay", "", "");

    @AfterEach
    void closeWhatWasOpened() throws Exception {
        for (AutoCloseable each : opened) {
            each.close();
        }
    }

    <T extends AutoCloseable> T open(T resource) {
        opened.push(resource);
        return resource;
    }

    RedisStore store(RedisClients.Open client) {
        return store(client, RedisStore.Options.DEFAULTS);
    }

    RedisStore store(RedisClients.Open client, RedisStore.Options options) {
        return open(new RedisStore(open(client).factory(), options));
    }

    Claim newClaim() {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        Digest id = new Digest(random.nextLong(), random.nextLong());
        Claim.Times times = new Claim.Times(600_000, 600_000, 600_000);
        return new Claim(id, random.nextLong(), Digest.NONE, Digest.NONE, false, false, times, label);
    }

    List<Claim> newClaims(int count) {
        return Stream.generate(this::newClaim).limit(count).toList();
    }

    /** Writes records in a crowd and in a batch, finds each of them alone, lists them as in doubt, and counts. */
    void assertEverythingWorks(Store store) {
        List<Claim> claims = newClaims(80);
        assertThat(Race.of(16, i -> store.claim(claims.get(i)))).containsOnly(ACQUIRED);
        assertThat(store.claimAll(claims.subList(16, 80))).containsOnly(ACQUIRED);
        assertThat(claims)
                .allSatisfy(claim -> assertThat(store.claim(claim.by(claim.owner() + 1, claim.times())))
                        .isInstanceOf(Found.Existing.class));

        assertThat(store.renewAll(claims.stream().map(Claim::lapsed).toList())).isTrue();
        assertThat(store.inDoubt(label.namespace(), 1000))
                .map(doubt -> doubt.claim().id())
                .containsExactlyInAnyOrderElementsOf(
                        claims.stream().map(Claim::id).toList());
        assertThat(store.inDoubt(label.namespace(), 5)).hasSize(5);
        assertThat(store.completeAll(claims)).isTrue();

        List<Long> first = Race.of(8, store::increment);
        assertThat(Race.of(8, i -> store.increment(i) > first.get(i))).containsOnly(true);
    }

    /** Claims new keys until the store stops refusing them. */
    void awaitClaims(Store store) {
        await().ignoreException(IdemException.StoreUnavailable.class).until(() -> store.claim(newClaim()) == ACQUIRED);
    }

    /** Adds an ACL user for {@link RedisClients#standalone(int, String)}, and returns its name. */
    static String user(RedisServer server, String rules) {
        String name = "user" + UUID.randomUUID();
        String command = "ACL SETUSER " + name + " on >" + name + " " + rules;
        assertThat(server.cli(command.split(" ", -1))).isEqualTo("OK");
        return name;
    }
}
