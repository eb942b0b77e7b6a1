package dev.idem.redis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.SetupException;
import java.util.Map;
import java.util.Properties;
import org.junit.jupiter.api.Test;

class RedisTrialTest {

    @Test
    void aServerIsRefusedOnlyIfItHasBothAMemoryLimitAndAnEvictingPolicy() {
        assertThat(refusalOf(Map.of("maxmemory", "100", "maxmemory_policy", "allkeys-lru")))
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("allkeys-lru");
        assertThat(refusalOf(Map.of("maxmemory", "0", "maxmemory_policy", "allkeys-lru")))
                .isNull();
        assertThat(refusalOf(Map.of("maxmemory", "100", "maxmemory_policy", "noeviction")))
                .isNull();
    }

    @Test
    void aServerThatDoesNotSayIsAccepted() {
        assertThat(refusalOf(Map.of())).isNull();
    }

    @Test
    void onAClusterEachNodesPolicyIsJudgedWithItsOwnLimit() {
        assertThat(refusalOf(clusterWhoseEvictingNodeHasLimit("0"))).isNull();
        assertThat(refusalOf(clusterWhoseEvictingNodeHasLimit("100"))).hasMessageContaining("volatile-ttl");
    }

    private static Map<String, String> clusterWhoseEvictingNodeHasLimit(String limit) {
        return Map.ofEntries(
                Map.entry("a:7000.maxmemory", "100"),
                Map.entry("a:7000.maxmemory_policy", "noeviction"),
                Map.entry("b:7000.maxmemory", limit),
                Map.entry("b:7000.maxmemory_policy", "volatile-ttl"));
    }

    private static Throwable refusalOf(Map<String, String> info) {
        Properties properties = new Properties();
        properties.putAll(info);
        return catchThrowable(() -> RedisTrial.requireNoEviction(properties));
    }
}
