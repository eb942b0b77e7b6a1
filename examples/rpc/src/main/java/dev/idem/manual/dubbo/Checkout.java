package dev.idem.manual.dubbo;

import org.apache.dubbo.config.annotation.DubboReference;
import org.springframework.stereotype.Service;

@Service
public class Checkout {

    @DubboReference(
            url = "${stock.url}",
            parameters = {"idempotent", "true"})
    private Stock stock;

    public int buy(String sku) {
        return stock.reserve(sku, 1);
    }
}
