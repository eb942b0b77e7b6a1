package dev.idem.it.stores;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.idem.SetupException;
import dev.idem.it.rig.RedisClients;
import dev.idem.servers.RedisServer;
import dev.idem.store.Claim;
import dev.idem.store.Store;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A Cluster has a primary with no slots while it is being enlarged, and for a moment after a failover. */
@Tag("soak")
@Timeout(60)
class EmptyClusterNodeTest extends RedisSetups {
    private final List<RedisServer> nodes = RedisServer.cluster(0);

    @BeforeEach
    void addAnEmptyNode() {
        nodes.forEach(this::open);
        open(RedisServer.emptyNodeOf(nodes));
    }

    @ParameterizedTest
    @EnumSource
    void aScanFindsTheKeysThatTheIndexLacks(RedisClients client) throws Exception {
        Store store = store(client.cluster(nodes));
        Claim unindexed = leftInDoubtByTheFirstRelease(store);

        await().untilAsserted(() -> assertThat(listed(store)).containsExactly(unindexed.id()));
    }

    @ParameterizedTest
    @EnumSource
    void aNodeThatEvictsStopsStartUp(RedisClients client) {
        nodes.get(1).cli("CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", "allkeys-lru");

        assertThatThrownBy(() -> store(client.cluster(nodes)))
                .isInstanceOf(SetupException.class)
                .hasMessageContaining("allkeys-lru");
    }
}
