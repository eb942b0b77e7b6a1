package dev.idem.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Store;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.springframework.data.redis.connection.RedisConnectionFactory;

/** Records in Redis 6.2 or later, or Valkey, one key each. It remembers only as well as the server keeps its data. */
public final class RedisStore implements Store, AutoCloseable {

    /**
     * How the store treats its server.
     *
     * @param timeout the longest that one step waits, whatever the client's own timeouts are
     * @param allowEviction whether to accept a server that drops keys when it is full
     * @param waitForReplica whether a claim waits until a replica has it, where there is one
     */
    public record Options(Duration timeout, boolean allowEviction, boolean waitForReplica) {

        public static final Options DEFAULTS = new Options(Duration.ofSeconds(2), false, true);
    }

    private static final Long YES_WITH_REPLICA = 2L;

    private final Server server;
    private final ReplicaWatch replicas;

    /**
     * Connects and checks the server. If it is down, calls are refused until it is up, and it is checked then.
     *
     * @throws SetupException if the server evicts keys and the options do not allow that
     */
    public RedisStore(RedisConnectionFactory factory, Options options) {
        if (options.timeout().toMillis() < 1) {
            throw new SetupException("The store timeout is under 1ms.", "Give a longer one, such as 2s.");
        }
        this.replicas = new ReplicaWatch(options.waitForReplica());
        this.server = new Server(factory, options);
    }

    @Override
    public void issue(Digest id, long ttlMillis) {
        send(Steps.issue(id, ttlMillis));
    }

    @Override
    public Found claim(Claim claim) {
        return claimAll(List.of(claim)).get(0);
    }

    @Override
    public List<Found> claimAll(List<Claim> claims) {
        return acquire(claims, Steps::claim);
    }

    @Override
    public Found spend(Claim claim) {
        return acquire(List.of(claim), Steps::spend).get(0);
    }

    @Override
    public boolean takeOver(Claim claim, long previousOwner) {
        return acquire(List.of(claim), each -> Steps.takeOver(each, previousOwner))
                        .get(0)
                == Found.Signal.ACQUIRED;
    }

    @Override
    public boolean renew(Claim claim) {
        return renewAll(List.of(claim));
    }

    @Override
    public boolean renewAll(List<Claim> claims) {
        return write(Link::steps, claims, Steps::renew, server.deadline());
    }

    @Override
    public boolean complete(Claim claim, byte[] result) {
        return send(Steps.complete(claim, result)).equals(Steps.YES);
    }

    @Override
    public boolean completeAll(List<Claim> claims) {
        return write(Link::steps, claims, claim -> Steps.complete(claim, new byte[0]), server.deadline());
    }

    @Override
    public boolean release(Claim claim) {
        return send(Steps.release(claim)).equals(Steps.YES);
    }

    @Override
    public long increment(int counter) {
        return (Long) send(Steps.increment(counter));
    }

    @Override
    public List<Doubt> inDoubt(String namespace, int limit) {
        // A scan may give a key twice.
        Map<Digest, Doubt> found = new LinkedHashMap<>();
        server.scan(keys -> {
            List<Step> reads = keys.stream().map(Steps::readIfInDoubt).toList();
            List<Object> replies = server.send(Link::steps, reads, server.deadline());
            for (int i = 0; i < keys.size(); i++) {
                if (replies.get(i) instanceof byte[] record && !Steps.isError(record)) {
                    Doubt doubt = Steps.doubt(keys.get(i), record);
                    // A lock has no ttl, and looks lapsed for the last instant of its life.
                    if (doubt.claim().label().namespace().equals(namespace)
                            && doubt.claim().times().ttl() > 0) {
                        found.put(doubt.claim().id(), doubt);
                    }
                }
            }
            return found.size() < limit;
        });
        return found.values().stream().limit(limit).toList();
    }

    /** Redis removes expired keys itself. */
    @Override
    public boolean purge() {
        return false;
    }

    /** Gives the store's connections back to the factory, which is about to stop. A later step opens new ones. */
    public void disconnect() {
        server.disconnect();
    }

    /** Gives back the store's connections and threads. The factory stays open. */
    @Override
    public void close() {
        server.close();
    }

    private List<Found> acquire(List<Claim> claims, Function<Claim, Step> step) {
        long deadline = server.deadline();
        boolean ask = replicas.shouldAsk();
        List<Object> replies =
                server.send(Link::steps, pending(claims, ask ? step.andThen(Steps::askForReplicas) : step), deadline);
        List<Found> found = new ArrayList<>(claims.size());
        List<Claim> unconfirmed = new ArrayList<>(0);
        for (int i = 0; i < claims.size(); i++) {
            Object reply = checked(replies.get(i));
            boolean replicated = reply.equals(YES_WITH_REPLICA);
            if (replicated || reply.equals(Steps.YES)) {
                found.add(Found.Signal.ACQUIRED);
                if (ask) {
                    replicas.heard(replicated);
                }
            } else {
                found.add(reply instanceof byte[] record ? Steps.existing(record) : Found.Signal.NO_SUCH_TOKEN);
            }
            if (replicated) {
                unconfirmed.add(claims.get(i));
            }
        }
        if (!unconfirmed.isEmpty() && !write(Link::replicated, unconfirmed, Steps::rewrite, deadline)) {
            throw new IdemException.StoreUnavailable("Redis lost a claim in a failover", null);
        }
        return found;
    }

    private boolean write(Function<Link, Lane> lane, List<Claim> claims, Function<Claim, Step> step, long deadline) {
        return server.send(lane, pending(claims, step), deadline).stream()
                .map(RedisStore::checked)
                .allMatch(Steps.YES::equals);
    }

    private Object send(Step step) {
        return checked(
                server.send(Link::steps, List.of(step), server.deadline()).get(0));
    }

    private static List<Step> pending(List<Claim> claims, Function<Claim, Step> step) {
        List<Step> steps = new ArrayList<>(claims.size());
        for (Claim claim : claims) {
            steps.add(step.apply(claim));
        }
        return steps;
    }

    private static Object checked(Object reply) {
        if (reply instanceof byte[] bytes && Steps.isError(bytes)) {
            throw new IdemException.StoreUnavailable(
                    "Redis refused: " + new String(bytes, 1, bytes.length - 1, UTF_8), null);
        }
        return reply;
    }
}
