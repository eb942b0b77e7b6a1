package dev.idem.manual.dubbo;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.servers.FaultyLink;
import dev.idem.servers.Machine;
import dev.idem.spi.Observer;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.dubbo.config.spring.context.annotation.EnableDubbo;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Import;

@Timeout(120)
class DubboExamplesTest {

    /** 127.0.0.1 as one number. Given a host that begins with "127.", Dubbo listens on every interface. */
    private static final String LOOPBACK = "2130706433";

    @EnableDubbo
    @EnableAutoConfiguration
    @Import({Checkout.class, Outcomes.class, FailingOrder.class})
    static class Shop {}

    static class Outcomes implements Observer {
        final List<String> seen = new CopyOnWriteArrayList<>();

        @Override
        public void outcome(String operation, String outcome) {
            seen.add(outcome);
        }
    }

    /** Guarded work that fails at its end in a way that releases its key, so that it can run again. */
    static class FailingOrder {

        @Idempotent(key = "#orderNo", ignore = "work", retryOn = IllegalStateException.class)
        public void place(String orderNo, Runnable work) {
            work.run();
            throw new IllegalStateException("The order has failed");
        }
    }

    @Test
    void aPurchaseIsReservedOnceAfterATimeoutAndWhenItsOrderRunsAgain() throws IOException {
        int port = Machine.freePort();
        try (FaultyLink link = new FaultyLink(port);
                ConfigurableApplicationContext shop = start(port, link.port())) {
            Checkout checkout = shop.getBean(Checkout.class);
            List<String> outcomes = shop.getBean(Outcomes.class).seen;
            assertThat(checkout.buy("tea")).isOne();
            outcomes.clear();

            link.delay(Duration.ofSeconds(1));
            CompletableFuture<Integer> reserved = CompletableFuture.supplyAsync(() -> checkout.buy("tea"));
            Machine.until("a repeat", () -> outcomes.contains("replayed"));
            link.delay(Duration.ZERO);

            assertThat(reserved.join()).isEqualTo(2);
            assertThat(checkout.buy("tea")).isEqualTo(3);

            Runnable purchase = () -> assertThat(checkout.buy("tea")).isEqualTo(4);
            for (int run = 0; run < 2; run++) {
                assertThatThrownBy(() -> shop.getBean(FailingOrder.class).place("A1", purchase))
                        .hasMessage("The order has failed");
            }
        }
    }

    /** Starts the provider and its consumer in one application, with no registry. */
    private static ConfigurableApplicationContext start(int providerPort, int consumerPort) {
        return SpringApplication.run(
                Shop.class,
                "--spring.grpc.server.enabled=false",
                "--dubbo.enabled=true",
                "--dubbo.application.name=shop",
                "--dubbo.application.qos-enable=false",
                "--dubbo.application.enable-file-cache=false",
                "--dubbo.application.shutwait=1",
                "--dubbo.application.register-mode=interface",
                "--dubbo.metrics.export-metrics-service=false",
                "--dubbo.consumer.timeout=300",
                "--dubbo.consumer.retries=100",
                "--dubbo.consumer.check=false",
                "--dubbo.consumer.lazy=true",
                "--dubbo.protocols.dubbo.name=dubbo",
                "--dubbo.protocols.dubbo.host=" + LOOPBACK,
                "--dubbo.protocols.dubbo.port=" + providerPort,
                "--dubbo.provider.host=" + LOOPBACK,
                "--stock.url=dubbo://" + LOOPBACK + ":" + consumerPort);
    }
}
