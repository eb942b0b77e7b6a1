package dev.idem.shop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Idem;
import dev.idem.servers.Http;
import dev.idem.test.Race;
import dev.idem.test.TestStore;
import java.time.Duration;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;

/** How an application tests its guards with idem-test. */
class TestKitTest {
    private static RunningShop shop;
    private static TestStore store;

    static class TestBeans {
        @Bean
        TestStore store() {
            return new TestStore();
        }
    }

    private final String user = UUID.randomUUID().toString();
    private final Http buy = shop.post(user, "/orders").key(user).json("{'sku':'book','quantity':1}");

    @BeforeAll
    static void open() {
        shop = new RunningShop("recovering", TestBeans.class);
        store = shop.context.getBean(TestStore.class);
    }

    @AfterAll
    static void close() {
        shop.close();
    }

    @Test
    void manyBuysAtOnceAreOneOrder() {
        Race.assertOneEffect(buy::send, () -> shop.count("orders"));
    }

    @Test
    void theCheckFailsWithoutTheGuard() {
        assertThatThrownBy(() -> Race.assertOneEffect(buy.path("/unguarded/orders")::send, () -> shop.count("orders")))
                .hasMessageContaining("33 effects");
    }

    @Test
    void aPaymentWhoseWorkerCrashedIsRecoveredAndNotChargedAgain() throws Exception {
        Http pay = payWith("visa");
        int before = shop.count("card_charge");

        store.crashDuring(pay::send);

        assertThat(shop.context.getBean(Idem.class).keysInDoubt(10)).hasSize(1);
        assertThat(pay.send().outcome()).isEqualTo("201");
        assertThat(shop.count("card_charge")).isEqualTo(before + 1);
    }

    @Test
    void recoveryFindsTheSecondCardsLostChargeAndNoThirdIsCharged() {
        int before = shop.count("card_charge");

        assertThat(Stream.of("declined", "times-out", "visa", "times-out", "times-out")
                        .map(card -> payWith(card).send().outcome()))
                .containsExactly("402", "504", "422 key-reused", "201", "201 replayed");
        assertThat(shop.count("card_charge")).isEqualTo(before + 1);
    }

    @Test
    void aKeyIsNewAgainAfterADay() {
        buy.send();
        store.advance(Duration.ofHours(23));
        assertThat(buy.send().outcome()).isEqualTo("201 replayed");

        store.advance(Duration.ofHours(2));
        assertThat(buy.send().outcome()).isEqualTo("201");
    }

    private Http payWith(String card) {
        return shop.post(user, "/recovering/payments")
                .json("{'orderNo':'" + buy.send().field("orderNo") + "','amount':10,'card':'" + card + "'}");
    }
}
