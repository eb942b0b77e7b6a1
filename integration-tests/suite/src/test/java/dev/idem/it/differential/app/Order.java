package dev.idem.it.differential.app;

/** The argument of every call. Its id is the business key. */
public record Order(String id) {}
