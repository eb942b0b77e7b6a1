package dev.idem.store;

/** What a claim found in the store. */
public sealed interface Found {

    /** The answers that carry no record. */
    enum Signal implements Found {
        /** The claim holds the record, by this write or by an earlier delivery of it. */
        ACQUIRED,
        /** The token was never issued, or has expired. */
        NO_SUCH_TOKEN,
        /** An open transaction holds the record, so it cannot be read yet. */
        BUSY
    }

    /** The states in which another attempt's record is seen. */
    enum State {
        RUNNING,
        IN_DOUBT,
        DONE
    }

    /**
     * Another attempt's record.
     *
     * @param result empty unless the record is done and has one; not copied, so not to be changed
     */
    @SuppressWarnings("ArrayRecordComponent")
    record Existing(State state, long owner, Digest content, Digest caller, byte[] result) implements Found {}
}
