package dev.idem.shop;

public record Order(long id, String orderNo, String sku, int quantity, Status status) {

    public enum Status {
        CREATED,
        /** A card is being charged, so the order can be neither cancelled nor charged again. */
        PAYING,
        PAID,
        SHIPPED,
        CANCELLED
    }
}
