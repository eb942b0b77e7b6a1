package dev.idem.cloud;

import dev.idem.spring.DistributedLock;
import dev.idem.spring.Idempotent;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.ErrorMessage;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

/** The functions of {@link BinderContract}. */
@Import({
    Functions.ById.class,
    Functions.Reserve.class,
    Functions.Routed.class,
    Functions.Audit.class,
    Functions.Held.class,
    Functions.Unguarded.class,
    Functions.Invoice.class,
    Functions.Price.class,
    Functions.Batch.class,
    Functions.Billing.class
})
class Functions {

    /** The failures with which the binder has given up a message. */
    final List<Throwable> givenUp = new CopyOnWriteArrayList<>();

    final List<Order> output = new CopyOnWriteArrayList<>();

    @Bean
    Consumer<ErrorMessage> giveUp() {
        return message -> givenUp.add(message.getPayload());
    }

    @Bean
    Consumer<Order> mail() {
        return output::add;
    }

    @Bean
    Function<Order, Order> north() {
        return order -> order;
    }

    @Bean
    Function<Order, Order> south() {
        return order -> order;
    }

    @Bean
    Consumer<Order> bill(Billing billing) {
        return billing::bill;
    }

    static class Billing {
        @Autowired
        Shop.Work work;

        @Idempotent(key = "#order.orderNo", waitFor = "0s")
        @Transactional
        public void bill(Order order) {
            work.on(order);
        }
    }

    @Component("byId")
    static class ById implements Consumer<Order> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent
        @Transactional
        public void accept(Order order) {
            work.on(order);
        }
    }

    @Component("reserve")
    static class Reserve implements Consumer<Order> {
        @Autowired
        Shop.Work work;

        @Override
        @DistributedLock(name = "order", key = "#order.orderNo")
        @Idempotent(key = "#order.orderNo")
        @Transactional
        public void accept(Order order) {
            work.on(order);
        }
    }

    /** It has no binding of its own. */
    @Component("routed")
    static class Routed implements Consumer<Order> {
        @Autowired
        Shop.Work work;

        @Override
        @DistributedLock(name = "order", key = "#order.orderNo")
        @Idempotent(key = "#order.orderNo")
        @Transactional
        public void accept(Order order) {
            work.on(order);
        }
    }

    @Component("audit")
    static class Audit implements Consumer<Order> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent(key = "#order.orderNo", tenant = "#order.branch")
        @Transactional
        public void accept(Order order) {
            work.on(order);
        }
    }

    @Component("held")
    static class Held implements Consumer<Order> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent(key = "#order.orderNo", whenInDoubt = Idempotent.WhenInDoubt.HOLD)
        public void accept(Order order) {
            work.on(order);
        }
    }

    @Component("unguarded")
    static class Unguarded implements Consumer<Order> {
        @Autowired
        Shop.Work work;

        @Override
        @Transactional
        public void accept(Order order) {
            work.on(order);
        }
    }

    @Component("invoice")
    static class Invoice implements Function<Message<Order>, Message<Order>> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent(key = "#message.payload.orderNo")
        @Transactional
        public Message<Order> apply(Message<Order> message) {
            Order order = message.getPayload();
            work.on(order);
            return MessageBuilder.withPayload(new Order(order.orderNo(), "invoiced", work.runsOf(order)))
                    .copyHeaders(message.getHeaders())
                    .build();
        }
    }

    @Component("price")
    static class Price implements Function<Order, Order> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent
        @Transactional
        public Order apply(Order order) {
            work.on(order);
            return order;
        }
    }

    @Component("batch")
    static class Batch implements Consumer<List<Order>> {
        @Autowired
        Shop.Work work;

        @Override
        @Idempotent(key = "#item.orderNo")
        @Transactional
        public void accept(List<Order> orders) {
            orders.forEach(work::on);
        }
    }
}
