package dev.idem.engine;

/** What a call that is not refused gets: the right to run, or the first call's result. */
public sealed interface Admission permits Execution, Admission.Replay {

    /** The stored result, which is never empty. It is not copied, so it is not to be changed. */
    @SuppressWarnings("ArrayRecordComponent")
    record Replay(byte[] result) implements Admission {}
}
