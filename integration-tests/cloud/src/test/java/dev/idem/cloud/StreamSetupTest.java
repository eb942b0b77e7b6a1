package dev.idem.cloud;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.spring.Idempotent;
import java.io.IOException;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.cloud.stream.binder.Binder;
import org.springframework.cloud.stream.binder.Binding;
import org.springframework.cloud.stream.binder.ConsumerProperties;
import org.springframework.cloud.stream.binder.ProducerProperties;
import org.springframework.cloud.stream.binder.test.InputDestination;
import org.springframework.cloud.stream.binder.test.TestChannelBinderConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;
import reactor.core.publisher.Flux;

/** Where the annotation may stand. These need no broker. */
@Timeout(120)
class StreamSetupTest {

    static class OnBeanMethod {
        @Bean
        @Idempotent(key = "#p0")
        Consumer<Order> ship() {
            return order -> {};
        }
    }

    static class AsInterface {
        @Bean
        Consumer<Order> ship(JdbcTemplate jdbc) {
            return new ShipOrder(jdbc);
        }
    }

    static class ReactiveLambda {
        @Bean
        Function<Flux<Order>, Flux<Order>> filter() {
            return orders -> orders;
        }
    }

    static class AsPlainClass {
        @Bean
        Plain ship() {
            return new Plain();
        }
    }

    static class Plain {
        @Idempotent(key = "#order.orderNo")
        @Transactional
        public void ship(Order order) {}
    }

    @Component("ship")
    static class Reactive implements Consumer<Flux<Order>> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent
        @Transactional
        public void accept(Flux<Order> orders) {
            orders.subscribe(work::on);
        }
    }

    @Component("ship")
    static class ByNumber implements Consumer<String> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent(key = "#orderNo")
        @Transactional
        public void accept(String orderNo) {
            work.on(new Order(orderNo, "north", 100));
        }
    }

    @Component("byKey")
    static class WithNoTransaction implements Consumer<Order> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent(key = "#order.orderNo")
        public void accept(Order order) {
            work.on(order);
        }
    }

    @Component("byArguments")
    static class ByArguments implements Consumer<Order> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent(from = Idempotent.From.ARGUMENTS, onDuplicate = Idempotent.OnDuplicate.REPLAY)
        public void accept(Order order) {
            work.on(order);
        }
    }

    static class OtherBinder implements Binder<MessageChannel, ConsumerProperties, ProducerProperties> {
        @Override
        public Binding<MessageChannel> bindConsumer(
                String name, String group, MessageChannel input, ConsumerProperties properties) {
            return () -> {};
        }

        @Override
        public Binding<MessageChannel> bindProducer(String name, MessageChannel output, ProducerProperties properties) {
            return () -> {};
        }
    }

    @Test
    void aFunctionsTypeIsFoundThroughEitherKindOfProxyOnTheTestBinder() throws IOException {
        for (boolean subclass : List.of(true, false)) {
            try (Shop shop = new Shop()) {
                shop.bind("shipOrder", "first", "shop")
                        .bind("ship", "second", "shop")
                        .set("spring.aop.proxy-target-class", subclass)
                        .start(TestChannelBinderConfiguration.class, ShipOrder.class, AsInterface.class);

                for (String destination : List.of("first", "second")) {
                    Order order = Order.fresh();
                    send(shop, destination, order.json());
                    send(shop, destination, order.json());
                    assertThat(shop.rowsOf(order)).isEqualTo(1);
                }
            }
        }
    }

    /** A digest of text is the same in both storage formats, so a service's record stands in for one of format 1. */
    @Test
    @SuppressWarnings("unchecked")
    void aRecordFromWhenTheFunctionCountedAsAServiceIsFound() throws IOException {
        Order order = Order.fresh();
        try (Shop shop = new Shop()) {
            shop.start(ByNumber.class).bean("ship", Consumer.class).accept(order.orderNo());
            shop.bind("ship", "orders", "shop").start(TestChannelBinderConfiguration.class, ByNumber.class);

            shop.await(1, "replayed", () -> send(shop, "orders", order.orderNo()));

            assertThat(shop.rowsOf(order)).isEqualTo(1);
        }
    }

    @Test
    void aFunctionThatIsAnnotatedAsAServiceStartsAndSkipsItsRepeats() throws IOException {
        try (Shop shop = new Shop()) {
            shop.bind("byKey", "first", "shop")
                    .bind("byArguments", "second", "shop")
                    .start(TestChannelBinderConfiguration.class, WithNoTransaction.class, ByArguments.class);

            for (String destination : List.of("first", "second")) {
                Order order = Order.fresh();
                send(shop, destination, order.json());
                shop.await(1, "replayed", () -> send(shop, destination, order.json()));
                assertThat(shop.rowsOf(order)).as(destination).isEqualTo(1);
            }
        }
    }

    @Test
    void theAnnotationOnABeanMethodIsRefused() throws IOException {
        assertRefused("ship", "it is a @Bean method", OnBeanMethod.class);
    }

    @Test
    void aClassWithNoFunctionalInterfaceIsRefused() throws IOException {
        assertRefused("ship", "implement java.util.function.Consumer", AsPlainClass.class);
    }

    @Test
    void aReactiveFunctionIsRefused() throws IOException {
        assertRefused("ship", "'ship' of its binding is reactive", Reactive.class);
    }

    @Test
    void aFunctionThatIsComposedWithAReactiveOneIsRefused() throws IOException {
        BinderContract.assertRefused(
                new Shop().bind("filter|shipOrder", "orders", "shop"),
                "'filter' of its binding is reactive",
                TestChannelBinderConfiguration.class,
                ReactiveLambda.class,
                ShipOrder.class);
    }

    @Test
    void anotherBinderIsRefused() throws IOException {
        BinderContract.assertRefused(
                new Shop().bind("shipOrder", "orders", "shop"),
                "OtherBinder, would lose",
                OtherBinder.class,
                ShipOrder.class);
    }

    private static void assertRefused(String definition, String words, Class<?> source) throws IOException {
        BinderContract.assertRefused(
                new Shop().bind(definition, "orders", "shop"), words, TestChannelBinderConfiguration.class, source);
    }

    private static void send(Shop shop, String destination, String payload) {
        shop.bean(InputDestination.class)
                .send(MessageBuilder.withPayload(payload.getBytes(UTF_8)).build(), destination);
    }
}
