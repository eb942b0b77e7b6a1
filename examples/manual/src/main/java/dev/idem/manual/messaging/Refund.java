package dev.idem.manual.messaging;

public record Refund(String number, long amount) {}
