package dev.idem.manual.reference;

record Order(String id, String cartId, String customer, long amount) {}
