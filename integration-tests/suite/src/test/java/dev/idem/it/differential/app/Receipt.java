package dev.idem.it.differential.app;

/** The result of a call. Its text names the try that made it, so a second run cannot pass for a replay. */
public record Receipt(String text) {}
