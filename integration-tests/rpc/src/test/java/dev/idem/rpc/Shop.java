package dev.idem.rpc;

import static org.awaitility.Awaitility.await;

import dev.idem.rpc.dubbo.DubboApplication;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.servers.RedisServer;
import dev.idem.spring.grpc.IdempotencyServerInterceptor;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.netty.NettyServerBuilder;
import io.lettuce.core.resource.ClientResources;
import io.netty.resolver.DefaultAddressResolverGroup;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;
import org.springframework.grpc.server.GrpcServerFactory;
import org.springframework.grpc.server.exception.GrpcExceptionHandler;
import org.springframework.grpc.server.lifecycle.GrpcServerLifecycle;
import org.springframework.grpc.server.service.GrpcServiceConfigurer;
import org.springframework.grpc.server.service.GrpcServiceDiscoverer;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.retry.annotation.EnableRetry;
import org.springframework.transaction.support.TransactionTemplate;

/** The two applications that the tests share. Each starts when it is first used. */
public enum Shop {

    /** Spring gRPC with an exception handler, and records that commit with the rows. */
    ON_DATABASE,

    /** A gRPC server that is built by hand, Dubbo, and records under a lease. */
    ON_REDIS;

    private static final Map<Shop, Running> RUNNING = new ConcurrentHashMap<>();

    private record Running(
            ConfigurableApplicationContext context, int port, ManagedChannel channel, FaultyLink store) {}

    public <T> T bean(Class<T> type) {
        return running().context().getBean(type);
    }

    public Work work() {
        return bean(Work.class);
    }

    int port() {
        return running().port();
    }

    Grpc client() {
        return new Grpc(running().channel(), "alice", null);
    }

    /** Runs a check while Redis is out of reach, and returns once Idem has it back. */
    public static void withoutStore(Runnable check) {
        FaultyLink store = ON_REDIS.running().store();
        store.down(true);
        try {
            check.run();
        } finally {
            store.down(false);
            await().pollInterval(Duration.ofMillis(20))
                    .atMost(Duration.ofSeconds(40))
                    .until(() -> {
                        String id = UUID.randomUUID().toString();
                        return ON_REDIS.client().send("ByOrder", id, "respond").status() == Status.Code.OK;
                    });
        }
    }

    /** Runs a check with a client of a second instance, on the database of {@link #ON_DATABASE}. */
    static void withSecondInstanceOnDatabase(Consumer<Grpc> check) {
        Running unused = ON_DATABASE.running();
        Running second = ON_DATABASE.start("spring.sql.init.mode=never");
        try {
            check.accept(new Grpc(second.channel(), "alice", null));
        } finally {
            second.channel().shutdownNow();
            second.context().close();
        }
    }

    private Running running() {
        return RUNNING.computeIfAbsent(this, Shop::start);
    }

    private Running start(String... more) {
        int port = Machine.freePort();
        List<String> properties =
                new ArrayList<>(List.of("spring.datasource.url=jdbc:h2:mem:" + this + ";DB_CLOSE_DELAY=-1"));
        properties.addAll(List.of(more));
        if (this == ON_DATABASE) {
            properties.addAll(List.of(
                    "idem.store=jdbc",
                    "spring.grpc.server.enabled=true",
                    "spring.grpc.server.address=" + Machine.LOOPBACK,
                    "shop.grpc-port=" + port));
            return new Running(run(properties, SpringGrpc.class), port, Grpc.channelTo(port), null);
        }
        FaultyLink store = new FaultyLink(new RedisServer().port());
        properties.addAll(List.of(
                "idem.store=redis",
                "spring.data.redis.host=" + Machine.LOOPBACK,
                "spring.data.redis.port=" + store.port()));
        properties.addAll(DubboApplication.properties());
        ConfigurableApplicationContext context = run(properties, DubboApplication.class);
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
        Till service = context.getBean(Till.class);
        try {
            NettyServerBuilder.forAddress(address)
                    .addService(service)
                    .intercept(new IdempotencyServerInterceptor())
                    .build()
                    .start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new Running(context, port, Grpc.channelTo(port), store);
    }

    private static ConfigurableApplicationContext run(List<String> properties, Class<?> source) {
        return new SpringApplicationBuilder(Application.class, source)
                .run(properties.stream().map(each -> "--" + each).toArray(String[]::new));
    }

    @EnableRetry
    @EnableAutoConfiguration
    @Import({Till.class, Till.Cashier.class, Till.OuterRetry.class, Rerun.class})
    static class Application {

        @Bean
        Work work(JdbcTemplate database, TransactionTemplate transactions) {
            return new Work(database, transactions);
        }

        /** Netty's resolver, which Lettuce would choose, opens a UDP port on every interface. */
        @Bean(destroyMethod = "shutdown")
        ClientResources lettuce() {
            return ClientResources.builder()
                    .addressResolverGroup(DefaultAddressResolverGroup.INSTANCE)
                    .build();
        }

        /** With -Dguard=off, removes Idem's advice. That shows whether a test fails when nothing guards the method. */
        @Bean
        static BeanDefinitionRegistryPostProcessor guardSwitch() {
            return registry -> {
                if ("off".equals(System.getProperty("guard"))) {
                    registry.removeBeanDefinition("idemAdvisor");
                    registry.removeBeanDefinition("idemGuardedMethods");
                }
            };
        }
    }

    static class SpringGrpc {

        /** The factory of Spring gRPC 0.12 listens on every interface, whatever address it is given. */
        @Bean
        GrpcServerFactory loopbackServer(
                GrpcServiceDiscoverer services, GrpcServiceConfigurer interceptors, Environment environment) {
            int port = environment.getRequiredProperty("shop.grpc-port", Integer.class);
            NettyServerBuilder builder =
                    NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
            GrpcServerFactory factory = new GrpcServerFactory() {
                @Override
                public Server createServer() {
                    return builder.build();
                }

                @Override
                public void addService(ServerServiceDefinition service) {
                    builder.addService(service);
                }
            };
            services.findServices().forEach(service -> factory.addService(interceptors.configure(service, factory)));
            return factory;
        }

        @Bean
        GrpcServerLifecycle lifecycle(GrpcServerFactory factory, ConfigurableApplicationContext context) {
            return new GrpcServerLifecycle(factory, Duration.ZERO, context);
        }

        /** It catches everything, as many do, and must not hide Idem's refusals. */
        @Bean
        GrpcExceptionHandler handler() {
            return failure -> failure instanceof Work.SoldOut
                    ? Status.FAILED_PRECONDITION.withDescription("sold out").asException()
                    : Status.INTERNAL.withDescription("sorry").asException();
        }
    }
}
