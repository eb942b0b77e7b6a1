package dev.idem.manual.grpc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.manual.grpc.api.Coupon;
import dev.idem.manual.grpc.api.CouponsGrpc;
import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.test.Race;
import io.grpc.Channel;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.Server;
import io.grpc.inprocess.InProcessChannelBuilder;
import io.grpc.stub.MetadataUtils;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.jdbc.core.JdbcTemplate;

@SpringBootTest(properties = "idem.wait-for=30s")
@Timeout(60)
class GrpcExamplesTest {

    @SpringBootApplication
    static class Shop {}

    @Autowired
    private JdbcTemplate database;

    @Test
    void springGrpcRedeemsACouponOnceForRacingCallsWithOneKey() {
        Map<String, String> headers = Map.of("user-id", "alice", "idempotency-key", "redemption-1");
        ManagedChannel channel = InProcessChannelBuilder.forName("shop").build();
        try {
            assertThat(Race.of(4, index -> redeem(channel, "SPRING", headers))).containsOnly(500L);
            assertThat(redemptions("SPRING")).isOne();
        } finally {
            channel.shutdownNow();
        }
    }

    @Test
    void theChannelFetchesALostResponseFromAServerThatIsBuiltByHand(@Autowired CouponService coupons)
            throws IOException {
        Server server = CouponServer.start(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), coupons);
        try (FaultyLink link = new FaultyLink(server.getPort())) {
            ManagedChannel channel = CouponChannel.open(Machine.LOOPBACK, link.port());
            Map<String, String> alice = Map.of("user-id", "alice");
            try {
                // The connection must be open before replies are held back.
                redeem(channel, "WELCOME", alice);
                link.delay(Duration.ofSeconds(30));
                CompletableFuture<Long> discount =
                        CompletableFuture.supplyAsync(() -> redeem(channel, "SUMMER", alice));
                Machine.until("the redemption", () -> redemptions("SUMMER") > 0);
                link.delay(Duration.ZERO);
                link.cut();

                assertThat(discount.join()).isEqualTo(500);
                assertThat(redemptions("SUMMER")).isOne();
            } finally {
                channel.shutdownNow();
            }
        } finally {
            server.shutdownNow();
        }
    }

    private static long redeem(Channel channel, String code, Map<String, String> headers) {
        Metadata metadata = new Metadata();
        headers.forEach((name, value) -> metadata.put(Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER), value));
        return CouponsGrpc.newBlockingStub(channel)
                .withInterceptors(MetadataUtils.newAttachHeadersInterceptor(metadata))
                .redeem(Coupon.newBuilder().setCode(code).build())
                .getCents();
    }

    private int redemptions(String code) {
        return database.queryForObject("select count(*) from redemptions where coupon = ?", Integer.class, code);
    }
}
