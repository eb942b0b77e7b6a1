package dev.idem.cloud;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.idem.Idem;
import dev.idem.SetupException;
import dev.idem.servers.Machine;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.support.ChannelInterceptor;
import org.springframework.messaging.support.InterceptableChannel;
import org.springframework.messaging.support.MessageBuilder;

/** What must hold on each binder, with its three tries and its habit of dropping a message after them. */
@Tag("soak")
@Timeout(200)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class BinderContract {

    /** More than any binder's tries. */
    static final int MANY = 5;

    Shop shop;

    /** Returns an application with nothing bound yet. */
    abstract Shop newShop();

    @BeforeAll
    void start() {
        shop = newShop()
                .set("spring.cloud.stream.default.error-handler-definition", "giveUp")
                .bind("shipOrder", "ship", "shop")
                .bind("byId", "by-id", "by-id")
                .bind("reserve", "reservations", "reserve")
                .bind("north|audit", "events", "north")
                .bind("south|audit", "events", "south")
                .bind("held", "holds", "held")
                .bind("unguarded", "unguarded-orders", "unguarded")
                .bind("invoice", "invoices", "invoice")
                .set("spring.cloud.stream.bindings.invoice-out-0.destination", "invoiced")
                .bind("mail", "invoiced", "mail")
                .bind("price|byId", "prices", "price")
                .bind("bill", "bills", "bill")
                .bind("functionRouter", "routes", "route")
                .set("spring.cloud.function.routing-expression", "'routed'")
                .bind("batch", "batches", "batch")
                .set("spring.cloud.stream.bindings.batch-in-0.consumer.batch-mode", true)
                .set("spring.cloud.stream.rabbit.bindings.batch-in-0.consumer.enable-batching", true)
                .set("spring.cloud.stream.rabbit.bindings.batch-in-0.consumer.batch-size", 10)
                .set("spring.cloud.stream.rabbit.bindings.batch-in-0.consumer.receive-timeout", 200)
                .start(Functions.class, ShipOrder.class);
    }

    @AfterAll
    void stop() throws IOException {
        shop.close();
    }

    @BeforeEach
    void forgetFailures() {
        functions().givenUp.clear();
    }

    @Test
    void anOrderThatComesAgainIsSkippedEvenWithOtherContent() {
        Order order = Order.fresh();

        shop.send("ship", order);
        shop.send("ship", new Order(order.orderNo(), "north", 999));

        assertFinalRows("ship", order, 1);
    }

    @Test
    void withoutAKeyEqualMessagesAreTwo() {
        Order order = Order.fresh();

        shop.send("by-id", order);
        shop.send("by-id", order);

        assertFinalRows("by-id", order, 2);
    }

    @Test
    void theBindersRetryAfterARollbackKeepsTheMessagesKey() {
        Order order = Order.fresh();
        shop.failOnce(order);

        shop.send("reservations", order);
        shop.send("reservations", order);

        assertFinalRows("reservations", order, 1);
        assertThat(shop.runsOf(order)).isEqualTo(2);
    }

    @Test
    void eachGroupAndEachTenantHandlesAnEventOnce() {
        Order order = Order.fresh();

        shop.send("events", order);
        shop.send("events", order);
        shop.send("events", new Order(order.orderNo(), "south", 100));

        drain("events", 2);
        assertThat(shop.rowsOf(order)).isEqualTo(4);
    }

    @Test
    void aCopyThatRacesWithARunningCallWaitsAndRunsWhenThatRollsBack() {
        Order order = Order.fresh();
        shop.script(order, run -> {
            if (run == 1) {
                shop.await(MANY, "in-progress", () -> shop.send("bills", order));
                assertThat(shop.runsOf(order)).isEqualTo(1);
                throw new IllegalStateException("The first run fails");
            }
        });

        assertThatThrownBy(() -> shop.bean(Functions.Billing.class).bill(order)).hasMessage("The first run fails");

        assertFinalRows("bills", order, 1);
    }

    @Test
    void aMessageWaitsForABusyLock() {
        Order order = Order.fresh();

        whileLocked(shop, order, () -> shop.send("reservations", order));

        assertFinalRows("reservations", order, 1);
    }

    @Test
    void aMessageWaitsForTheBusyLockOfAFunctionThatARouterCalls() {
        Order order = Order.fresh();

        shop.bean(Idem.class).lock("order", order.orderNo()).run(() -> sendAndSeeOneRefusal("routes", order, "locked"));
        shop.send("routes", order);

        assertFinalRows("routes", order, 1);
    }

    @Test
    void aRepeatOnAnotherPartitionIsSkipped() throws IOException {
        String consumer = "spring.cloud.stream.bindings.reserve-in-0.consumer.";
        String producer = "spring.cloud.stream.bindings.parts.producer.";
        try (Shop own = newShop()) {
            own.bind("reserve", "parts", "parts")
                    .set(consumer + "partitioned", true)
                    .set(consumer + "instance-count", 2)
                    .set(consumer + "instance-index-list", "0,1")
                    .set("spring.cloud.stream.kafka.default.consumer.auto-rebalance-enabled", false)
                    .set(producer + "partition-count", 2)
                    .set(producer + "partition-key-expression", "headers['part']")
                    .start(Functions.Reserve.class);
            Order order = Order.fresh();
            Order last = Order.fresh();

            whileLocked(own, order, () -> own.send("parts", onPartition(0, order)));
            Machine.until("the order's row", () -> own.rowsOf(order) > 0);
            own.send("parts", onPartition(1, order));
            own.send("parts", onPartition(1, last));

            Machine.until("the last order's row", () -> own.rowsOf(last) > 0);
            assertThat(own.rowsOf(order)).isEqualTo(1);
        }
    }

    /** A function that is not guarded as a listener is not called again while its message waits. */
    private void sendAndSeeOneRefusal(String destination, Order order, String outcome) {
        int before = shop.count(outcome);
        shop.await(1, outcome, () -> shop.send(destination, order));
        // The binder's three tries would be over in three seconds.
        Machine.sleep(4_000);
        assertThat(shop.count(outcome)).isEqualTo(before + 1);
    }

    private static Message<Order> onPartition(int partition, Order order) {
        return MessageBuilder.withPayload(order).setHeader("part", partition).build();
    }

    @Test
    void aLambdaOutlastsAnOutageOfTheStoreAndDoesNotRunMeanwhile() {
        Order order = Order.fresh();
        shop.toStore.down(true);
        try {
            sendAndSeeOneRefusal("bills", order, "store-unavailable");
        } finally {
            shop.toStore.down(false);
        }

        assertFinalRows("bills", order, 1);
    }

    @Test
    void aFunctionAndABatchOutlastAnOutageOfTheStore() {
        for (String destination : List.of("ship", "batches")) {
            Order order = Order.fresh();
            shop.toStore.down(true);
            try {
                shop.await(MANY, "store-unavailable", () -> shop.send(destination, order));
            } finally {
                shop.toStore.down(false);
            }

            assertFinalRows(destination, order, 1);
        }
    }

    @Test
    void aMessageInDoubtWaitsUntilItIsSettled() {
        Order order = Order.fresh();
        shop.failOnce(order);
        Idem idem = shop.bean(Idem.class);

        shop.await(MANY, "outcome-unknown", () -> shop.send("holds", order));
        assertThat(shop.runsOf(order)).isEqualTo(1);
        idem.keysInDoubt(10).forEach(idem::settleAsNotDone);

        assertFinalRows("holds", order, 2);
    }

    @Test
    void aMessageThatWaitsAtShutdownIsHandledAfterTheRestart() {
        Order order = Order.fresh();
        shop.toStore.down(true);
        shop.await(MANY, "store-unavailable", () -> shop.send("ship", order));
        Functions before = functions();

        shop.stop();
        shop.toStore.down(false);
        shop.start(Functions.class, ShipOrder.class);

        assertFinalRows("ship", order, 1);
        assertThat(before.givenUp).isEmpty();
    }

    @Test
    void anOutputThatCouldNotBeSentComesFromTheRecordAndSoDoesACopys() {
        Order order = Order.fresh();
        AtomicBoolean failed = new AtomicBoolean();
        shop.bean("invoice-out-0", InterceptableChannel.class).addInterceptor(new ChannelInterceptor() {
            @Override
            public Message<?> preSend(Message<?> message, MessageChannel channel) {
                if (!failed.getAndSet(true)) {
                    throw new IllegalStateException("The broker is away");
                }
                return message;
            }
        });

        shop.send("invoices", order);
        shop.send("invoices", order);

        Order invoice = new Order(order.orderNo(), "invoiced", 1);
        Machine.until("two invoices", () -> Collections.frequency(functions().output, invoice) == 2);
        assertFinalRows("invoices", order, 1);
    }

    @Test
    void whenALaterFunctionFailsTheBindersRetryDoesNotRepeatAnEarlierOne() {
        Order order = Order.fresh();
        shop.script(order, run -> {
            if (run == 2) {
                throw new IllegalStateException("The second function fails");
            }
        });

        shop.send("prices", order);

        drain("prices", 2);
        assertThat(shop.rowsOf(order)).isEqualTo(2);
        assertThat(shop.runsOf(order)).isEqualTo(3);
    }

    @Test
    void aBatchLosesItsRepeats() {
        Order first = Order.fresh();
        Order second = Order.fresh();

        List.of(first, second, first, first, second).forEach(order -> shop.send("batches", order));

        assertFinalRows("batches", first, 1);
        assertThat(shop.rowsOf(second)).isEqualTo(1);
    }

    @Test
    void aMessageThatAlwaysFailsMeetsTheSameFateWithAndWithoutTheAnnotation() {
        assertThat(fateOn("by-id")).isEqualTo(fateOn("unguarded-orders")).contains("rows 0", "run 3");
    }

    private List<String> fateOn(String destination) {
        List<String> events = new CopyOnWriteArrayList<>();
        Order order = Order.fresh();
        shop.script(order, run -> {
            events.add("run " + run);
            throw new IllegalStateException("Out of stock");
        });
        shop.send(destination, order);
        drain(destination, 1);
        for (Throwable failure : functions().givenUp) {
            events.add(failure.getClass() + " from " + NestedExceptionUtils.getMostSpecificCause(failure));
        }
        assertThat(functions().givenUp).hasSize(1);
        forgetFailures();
        events.add("rows " + shop.rowsOf(order));
        return events;
    }

    static void whileLocked(Shop shop, Order order, Runnable send) {
        shop.bean(Idem.class).lock("order", order.orderNo()).run(() -> {
            shop.await(MANY, "locked", send);
            assertThat(shop.runsOf(order)).isZero();
        });
    }

    /** Expects the start-up to stop. */
    static void assertRefused(Shop shop, String words, Class<?>... sources) throws IOException {
        try (shop) {
            Throwable failure = catchThrowable(() -> shop.start(sources));
            assertThat(failure).isNotNull();
            assertThat(NestedExceptionUtils.getMostSpecificCause(failure))
                    .isInstanceOf(SetupException.class)
                    .hasMessageContaining(words);
        }
    }

    private void assertFinalRows(String destination, Order order, int rows) {
        Machine.until(
                "the order's rows",
                () -> shop.rowsOf(order) >= rows || !functions().givenUp.isEmpty());
        drain(destination, 1);
        assertThat(functions().givenUp).isEmpty();
        assertThat(shop.rowsOf(order)).isEqualTo(rows);
    }

    /** Each binding has one consumer, which has handled all earlier messages once it has handled a new one. */
    private void drain(String destination, int rows) {
        Order last = Order.fresh();
        shop.send(destination, last);
        Machine.until("the last order's rows", () -> shop.rowsOf(last) >= rows);
    }

    private Functions functions() {
        return shop.bean(Functions.class);
    }
}
