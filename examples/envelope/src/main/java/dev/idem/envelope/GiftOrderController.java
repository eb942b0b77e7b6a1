package dev.idem.envelope;

import cn.dev33.satoken.stp.StpUtil;
import dev.idem.spring.Idempotent;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class GiftOrderController {

    public record OrderForm(String sku, int quantity) {}

    private final GiftOrderService orders;

    public GiftOrderController(GiftOrderService orders) {
        this.orders = orders;
    }

    @PostMapping("/gift-orders")
    @Idempotent(effects = Idempotent.Effects.TRANSACTIONS, message = "This order was already submitted")
    public Result<GiftOrder> create(@RequestBody OrderForm form) {
        if (form.quantity() <= 0) {
            return Result.fail(400, "The quantity must be positive");
        }
        return Result.ok(orders.create(StpUtil.getLoginIdAsString(), form.sku(), form.quantity()));
    }
}
