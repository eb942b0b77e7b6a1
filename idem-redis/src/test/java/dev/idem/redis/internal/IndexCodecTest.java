package dev.idem.redis.internal;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.data.redis.connection.ClusterSlotHashUtil;

class IndexCodecTest {
    private final List<String> lists = IntStream.range(0, IndexCodec.LISTS)
            .mapToObj(list -> new String(IndexCodec.listKey(list), US_ASCII))
            .toList();

    @Test
    void theNextListIsOnAnotherNodeOfAClusterWithEqualRanges() {
        for (int nodes : List.of(3, 4, 5, 6, 16)) {
            assertNeighboursDiffer(key -> ClusterSlotHashUtil.calculateSlot(key) * nodes / 16_384);
        }
    }

    @Test
    void theNextListIsFarAwayUnderTwemproxysDefaultHashWithOrWithoutHashTags() {
        for (String ignored : List.of("^$", ".*\\{|}")) {
            ToLongFunction<String> hash = key -> fnv1a64(key.replaceAll(ignored, ""));
            // The distribution ketama goes by ranges of the hash, and modula by its remainder.
            assertNeighboursDiffer(key -> hash.applyAsLong(key) >> 29);
            for (int shards = 2; shards <= 6; shards++) {
                int modulus = shards;
                assertNeighboursDiffer(key -> hash.applyAsLong(key) % modulus);
            }
        }
    }

    private void assertNeighboursDiffer(ToLongFunction<String> place) {
        for (int i = 0; i < lists.size(); i++) {
            assertThat(place.applyAsLong(lists.get(i)))
                    .as(lists.get(i))
                    .isNotEqualTo(place.applyAsLong(lists.get((i + 1) % lists.size())));
        }
    }

    /** Twemproxy keeps only the low 32 bits. */
    private static long fnv1a64(String key) {
        long hash = 0xcbf29ce484222325L;
        for (byte next : key.getBytes(US_ASCII)) {
            hash = (hash ^ next) * 0x100000001b3L;
        }
        return hash & 0xffffffffL;
    }
}
