package dev.idem.cloud;

import java.util.UUID;

/** An order of one of the shop's branches. */
public record Order(String orderNo, String branch, int cents) {

    static Order fresh() {
        return new Order(UUID.randomUUID().toString(), "north", 100);
    }

    String json() {
        return "{\"orderNo\":\"" + orderNo + "\",\"branch\":\"" + branch + "\",\"cents\":" + cents + "}";
    }
}
