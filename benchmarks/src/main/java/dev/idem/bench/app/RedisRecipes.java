package dev.idem.bench.app;

import static dev.idem.bench.app.Business.require;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import org.springframework.data.redis.connection.RedisStringCommands.SetOption;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.core.types.Expiration;

/** The hand-written alternatives to Idem on Redis that teams commonly use, each made as fast as we can. */
public class RedisRecipes {

    private static final Duration LEASE = Duration.ofSeconds(30);
    private static final Duration TOKEN_LIFE = Duration.ofMinutes(30);

    private static final RedisScript<String> CLAIM = RedisScript.of(
            "if redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', 30000) then return '' end return redis.call('GET', KEYS[1])",
            String.class);
    private static final RedisScript<Long> COMPLETE = RedisScript.of(
            "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end redis.call('SET', KEYS[1], ARGV[2], 'PX', 86400000) return 1",
            Long.class);
    private static final RedisScript<Long> SPEND = RedisScript.of(
            "local token = redis.call('GET', KEYS[1])"
                    + " if not token or cjson.decode(token).userId ~= ARGV[1] then return 0 end"
                    + " redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[2], '1', 'EX', 1800) return 1",
            Long.class);
    private static final RedisScript<Long> UNLOCK = RedisScript.of(
            "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call('DEL', KEYS[1])", Long.class);

    private final StringRedisTemplate redis;
    private final Json json;

    RedisRecipes(StringRedisTemplate redis, Json json) {
        this.redis = redis;
        this.json = json;
    }

    /** Claims the key with one script and completes it with another. A repeat needs only the first. */
    public Business.Receipt twoScripts(String key) {
        List<String> keys = List.of("request:" + key);
        String owner = newOwner();
        String stored = requireNonNull(redis.execute(CLAIM, keys, owner));
        return stored.isEmpty() ? workAndComplete(keys, owner) : json.readReceipt(stored);
    }

    /** Claims the key with SET NX GET, which Redis has from version 7, so that a repeat runs no script at all. */
    public Business.Receipt setNxGet(String key) {
        String record = "request:" + key;
        String owner = newOwner();
        byte[] stored = redis.execute((RedisCallback<byte[]>) connection -> connection
                .stringCommands()
                .setGet(record.getBytes(UTF_8), owner.getBytes(UTF_8), Expiration.from(LEASE), SetOption.ifAbsent()));
        return stored == null ? workAndComplete(List.of(record), owner) : json.readReceipt(new String(stored, UTF_8));
    }

    /** Stores a token with its user, and spends it with a script that remembers that it was used. */
    public Business.Receipt token(String user) {
        String token = "{" + UUID.randomUUID() + "}";
        redis.opsForValue()
                .set(
                        "token:" + token,
                        json.write(Map.of("userId", user, "createdAt", System.currentTimeMillis())),
                        TOKEN_LIFE);
        require(Objects.equals(redis.execute(SPEND, List.of("token:" + token, "used:" + token), user), 1L));
        return Business.work();
    }

    /** The leanest token: its user is part of its key, and it cannot tell a spent token from an unknown one. */
    public Business.Receipt bareToken(String user) {
        String token = "token:" + user + ":" + UUID.randomUUID();
        redis.opsForValue().set(token, "", TOKEN_LIFE);
        require(Boolean.TRUE.equals(redis.delete(token)));
        return Business.work();
    }

    /** Locks with SET NX PX, and unlocks with a script that checks the owner. Nothing renews the lease. */
    public Business.Receipt locked(String key) {
        String lock = "lock:" + key;
        String owner = newOwner();
        require(Boolean.TRUE.equals(redis.opsForValue().setIfAbsent(lock, owner, LEASE)));
        Business.Receipt receipt = Business.work();
        require(Objects.equals(redis.execute(UNLOCK, List.of(lock), owner), 1L));
        return receipt;
    }

    private Business.Receipt workAndComplete(List<String> keys, String owner) {
        Business.Receipt receipt = Business.work();
        require(Objects.equals(redis.execute(COMPLETE, keys, owner, json.write(receipt)), 1L));
        return receipt;
    }

    private static String newOwner() {
        return Long.toHexString(ThreadLocalRandom.current().nextLong());
    }
}
