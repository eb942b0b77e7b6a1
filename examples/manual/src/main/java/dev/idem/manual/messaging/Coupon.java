package dev.idem.manual.messaging;

public record Coupon(String code) {}
