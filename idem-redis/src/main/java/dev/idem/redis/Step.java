package dev.idem.redis;

import java.util.concurrent.CompletableFuture;

/** One step of the script, and its reply to come. One that is cancelled before its turn is never sent. */
final class Step extends CompletableFuture<Object> {

    final byte[] key;
    final byte[] head;
    final byte[] time;
    final byte[] record;

    Step(byte[] key, byte[] head, byte[] time, byte[] record) {
        this.key = key;
        this.head = head;
        this.time = time;
        this.record = record;
    }
}
