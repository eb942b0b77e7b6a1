package dev.idem.internal.claim;

/** The stored result of an earlier call. It is never empty, and is not copied, so it is not to be changed. */
@SuppressWarnings("ArrayRecordComponent")
public record Replay(byte[] result) {}
