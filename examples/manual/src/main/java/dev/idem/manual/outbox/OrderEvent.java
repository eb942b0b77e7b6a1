package dev.idem.manual.outbox;

public record OrderEvent(String orderNo, String status) {}
