package dev.idem.shop;

record Order(long id, String orderNo, String sku, int quantity, Status status) {

    enum Status {
        CREATED,
        PAID,
        SHIPPED,
        CANCELLED
    }
}
