package dev.idem.redis;

import java.util.concurrent.CompletableFuture;

/** One step of the script, and its reply to come. One that is cancelled before its turn is never sent. */
final class Step extends CompletableFuture<Object> {
    /** Stands for no expiry, or for a step that sets none. */
    static final long NO_TIME = -1;

    final byte[] key;
    final long time;
    final byte[] record;
    char letter;

    /** Whether it is queued and its caller is awake, and so will send it when the lane is free. */
    volatile boolean attended;

    Step(char letter, byte[] key, long time, byte[] record) {
        this.letter = letter;
        this.key = key;
        this.time = time;
        this.record = record;
    }
}
