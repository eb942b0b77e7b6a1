package dev.idem.envelope;

import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class GiftOrderService {

    private final GiftOrderMapper orders;

    public GiftOrderService(GiftOrderMapper orders) {
        this.orders = orders;
    }

    @Transactional(rollbackFor = Exception.class)
    public GiftOrder create(String userId, String sku, int quantity) {
        if (orders.takeStock(sku, quantity) == 0) {
            throw new BizException("Out of stock");
        }
        GiftOrder order = new GiftOrder();
        order.userId = userId;
        order.sku = sku;
        order.quantity = quantity;
        orders.insert(order);
        return order;
    }
}
