package dev.idem.manual.messaging;

public record PaidOrder(String orderNo, long amount) {}
