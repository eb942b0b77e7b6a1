package dev.idem.stack.mall;

import cn.dev33.satoken.stp.StpUtil;
import dev.idem.spring.Idempotent;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class OrderController {

    public record OrderForm(String goodsId, int quantity) {}

    private final OrderService orders;

    public OrderController(OrderService orders) {
        this.orders = orders;
    }

    @Idempotent
    @PostMapping("/orders")
    public Result<Order> create(@RequestBody OrderForm form) {
        if (form.quantity() <= 0) {
            return Result.fail(400, "quantity must be positive");
        }
        return Result.ok(orders.create(StpUtil.getLoginIdAsString(), form.goodsId(), form.quantity()));
    }
}
