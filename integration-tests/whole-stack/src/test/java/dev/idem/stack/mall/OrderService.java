package dev.idem.stack.mall;

import com.baomidou.mybatisplus.core.toolkit.Wrappers;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class OrderService {

    private final OrderMapper orders;
    private final GoodsMapper goods;

    public OrderService(OrderMapper orders, GoodsMapper goods) {
        this.orders = orders;
        this.goods = goods;
    }

    @Transactional(rollbackFor = Exception.class)
    public Order create(String userId, String goodsId, int quantity) {
        Order order = new Order();
        order.setUserId(userId);
        order.setGoodsId(goodsId);
        order.setQuantity(quantity);
        orders.insert(order);
        int taken = goods.update(Wrappers.<Goods>lambdaUpdate()
                .setDecrBy(Goods::getStock, quantity)
                .eq(Goods::getId, goodsId)
                .ge(Goods::getStock, quantity));
        if (taken == 0) {
            throw new BizException("out of stock");
        }
        return order;
    }
}
