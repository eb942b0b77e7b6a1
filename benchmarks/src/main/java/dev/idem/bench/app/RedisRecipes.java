package dev.idem.bench;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.jdbc.core.JdbcTemplate;

/** The hand-written alternatives to Idem that teams commonly use, each made as fast as we can. */
class Recipes {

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

    private final StringRedisTemplate redis;
    private final JdbcTemplate jdbc;
    private final ObjectMapper json;
    private final Business business;

    Recipes(StringRedisTemplate redis, JdbcTemplate jdbc, ObjectMapper json, Business business) {
        this.redis = redis;
        this.jdbc = jdbc;
        this.json = json;
        this.business = business;
        jdbc.execute("CREATE TABLE IF NOT EXISTS request (ref VARCHAR(64) PRIMARY KEY, result VARCHAR(255))");
    }

    Business.Receipt twoScripts(String key) {
        List<String> keys = List.of("request:" + key);
        String owner = Long.toHexString(ThreadLocalRandom.current().nextLong());
        require("".equals(redis.execute(CLAIM, keys, owner)));
        Business.Receipt receipt = Business.work();
        require(Objects.equals(redis.execute(COMPLETE, keys, owner, toJson(receipt)), 1L));
        return receipt;
    }

    Business.Receipt token(String user) {
        String token = UUID.randomUUID().toString();
        redis.opsForValue()
                .set(
                        "token:" + token,
                        toJson(Map.of("userId", user, "createdAt", System.currentTimeMillis())),
                        Duration.ofMinutes(30));
        require(Objects.equals(redis.execute(SPEND, List.of("token:" + token, "used:" + token), user), 1L));
        return Business.work();
    }

    Business.Receipt threeCommits(String key) {
        jdbc.update("INSERT INTO request VALUES (?, NULL)", key);
        Business.Receipt receipt = business.insert(key);
        require(jdbc.update("UPDATE request SET result = ? WHERE ref = ?", toJson(receipt), key) == 1);
        return receipt;
    }

    private String toJson(Object value) {
        try {
            return json.writeValueAsString(value);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static void require(boolean won) {
        if (!won) {
            throw new IllegalStateException("A contender was refused a fresh key");
        }
    }
}
