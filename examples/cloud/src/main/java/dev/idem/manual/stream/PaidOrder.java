package dev.idem.manual.stream;

public record PaidOrder(String orderNo, int cents) {}
