package dev.idem.bench.app;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.netty.resolver.DefaultAddressResolverGroup;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.redisson.spring.data.connection.RedissonConnectionFactory;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.autoconfigure.data.redis.ClientResourcesBuilderCustomizer;
import org.springframework.boot.autoconfigure.data.redis.RedisProperties;
import org.springframework.boot.web.embedded.netty.NettyReactiveWebServerFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;

/** The beans that Boot does not make by itself. */
@EnableAutoConfiguration
public class Application {

    /** Twice the most threads that any comparison has, so that no contender waits for a connection. */
    private static final int CONNECTIONS = 128;

    /** Netty's own resolver, which both Redis clients would choose, opens a UDP port on every interface. */
    private static final DefaultAddressResolverGroup RESOLVER = DefaultAddressResolverGroup.INSTANCE;

    @Bean
    ClientResourcesBuilderCustomizer lettuce() {
        return resources -> resources.addressResolverGroup(RESOLVER);
    }

    @Bean(destroyMethod = "shutdown")
    RedissonClient redisson(RedisProperties redis) {
        Config config = new Config();
        config.setAddressResolverGroupFactory((datagrams, sockets, nameServers) -> RESOLVER);
        RedisProperties.Cluster cluster = redis.getCluster();
        if (cluster == null) {
            config.useSingleServer()
                    .setAddress("redis://" + redis.getHost() + ":" + redis.getPort())
                    .setConnectionPoolSize(CONNECTIONS);
        } else {
            config.useClusterServers()
                    .addNodeAddress("redis://" + cluster.getNodes().get(0))
                    .setMasterConnectionPoolSize(CONNECTIONS);
        }
        return Redisson.create(config);
    }

    @Bean
    @Profile({"REDISSON", "REDISSON_CLUSTER"})
    RedissonConnectionFactory connections(RedissonClient redisson) {
        return new RedissonConnectionFactory(redisson);
    }

    @Bean
    @Profile("WEBFLUX")
    NettyReactiveWebServerFactory server() {
        return new NettyReactiveWebServerFactory();
    }

    @Bean
    Json json(ObjectMapper mapper) {
        return new Json(mapper);
    }
}
