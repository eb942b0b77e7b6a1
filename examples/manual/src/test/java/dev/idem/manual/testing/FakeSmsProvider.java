package dev.idem.manual.testing;

import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;

class FakeSmsProvider implements SmsProvider {
    private final List<String> orders = new CopyOnWriteArrayList<>();

    @Override
    public String send(String orderNo, String text) {
        orders.add(orderNo);
        return UUID.randomUUID().toString();
    }

    int messagesFor(String orderNo) {
        return Collections.frequency(orders, orderNo);
    }
}
