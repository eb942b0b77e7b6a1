package dev.idem.rpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.SetupException;
import dev.idem.boot.IdemAutoConfiguration;
import dev.idem.spring.Idempotent;
import dev.idem.spring.grpc.IdempotencyServerInterceptor;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.grpc.server.security.AuthenticationProcessInterceptor;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;

/** A service whose base class and stub protoc has generated. */
@Timeout(120)
class GeneratedServiceTest {

    private final ApplicationContextRunner application = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(AopAutoConfiguration.class, IdemAutoConfiguration.class))
            .withPropertyValues("idem.store=memory")
            .withBean(Counter.class);

    /** Its status is the number of its runs. */
    static class Counter extends HealthGrpc.HealthImplBase {

        private int runs;

        @Override
        @Idempotent
        public synchronized void check(HealthCheckRequest request, StreamObserver<HealthCheckResponse> response) {
            response.onNext(
                    HealthCheckResponse.newBuilder().setStatusValue(++runs).build());
            response.onCompleted();
        }
    }

    @Test
    void eachUserOfSpringSecurityGetsTheirOwnResponseAgain() {
        AuthenticationProcessInterceptor security = new AuthenticationProcessInterceptor(
                user -> user,
                (headers, attributes, method) -> UsernamePasswordAuthenticationToken.authenticated(
                        headers.get(Grpc.header("user-id")), null, List.of()),
                null);
        application.run(context -> {
            Server server = NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
                    .addService(context.getBean(Counter.class))
                    .intercept(security)
                    .intercept(new IdempotencyServerInterceptor())
                    .build()
                    .start();
            ManagedChannel channel = Grpc.channelTo(server.getPort());
            try {
                assertThat(Stream.of("alice", "bob", "alice", "bob").map(user -> check(channel, user)))
                        .containsExactly(1, 2, 1, 2);
                assertThatThrownBy(() -> check(channel, null)).hasMessageStartingWith("UNAUTHENTICATED");
            } finally {
                channel.shutdownNow();
                server.shutdownNow();
            }
        });
    }

    private static int check(ManagedChannel channel, String user) {
        return HealthGrpc.newBlockingStub(new Grpc(channel, user, "0b9f6a52-4f1d-4c0e-9a57-3d2f8c1e7b64").withHeaders())
                .check(HealthCheckRequest.getDefaultInstance())
                .getStatusValue();
    }

    @Test
    void anInterfaceProxyStopsTheStartUpSinceCallsWouldBypassIt() {
        application
                .withPropertyValues("spring.aop.proxy-target-class=false")
                .run(context -> assertThat(context)
                        .getFailure()
                        .isInstanceOf(SetupException.class)
                        .hasMessageContaining("interface proxy"));
    }
}
