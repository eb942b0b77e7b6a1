package dev.idem.manual.outbox;

public record Receipt(String orderNo, long amount) {}
