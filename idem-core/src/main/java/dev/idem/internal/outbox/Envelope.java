package dev.idem.internal.outbox;

import dev.idem.Caller;
import dev.idem.internal.support.Fields;

/** What an entry stores, before it is encrypted: who has added it, and its payload as the codec wrote it. */
@SuppressWarnings("ArrayRecordComponent")
record Envelope(Caller caller, byte[] payload) {

    private static final char TAG = 'O';

    byte[] encode() {
        return new Fields(TAG)
                .text(caller.id())
                .text(caller.tenant())
                .bytes(payload)
                .finish();
    }

    /** Throws a {@link RuntimeException} if the bytes are damaged, or of a later format. */
    static Envelope decode(byte[] stored) {
        Fields.Reader in = new Fields.Reader(TAG, stored);
        return new Envelope(new Caller(in.textOrNull(), in.textOrNull()), in.bytes());
    }
}
