package dev.idem.manual.testing;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

class FakeGateway implements Gateway {
    private final Map<String, String> chargedOrdersByKey = new ConcurrentHashMap<>();
    private final List<String> refundedOrders = new CopyOnWriteArrayList<>();

    @Override
    public String charge(String key, String orderNo) {
        chargedOrdersByKey.putIfAbsent(key, orderNo);
        return key;
    }

    @Override
    public String refund(String orderNo) {
        refundedOrders.add(orderNo);
        return "refund-" + orderNo;
    }

    @Override
    public Optional<String> findRefund(String orderNo) {
        return refundedOrders.contains(orderNo) ? Optional.of("refund-" + orderNo) : Optional.empty();
    }

    int chargesFor(String orderNo) {
        return Collections.frequency(chargedOrdersByKey.values(), orderNo);
    }

    int refundsFor(String orderNo) {
        return Collections.frequency(refundedOrders, orderNo);
    }
}
