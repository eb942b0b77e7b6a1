package dev.idem.spi;

import java.util.List;

/**
 * Keeps an attempt open after its task has run, for as long as one request or one method call lasts.
 *
 * <p>The adapter's one duty is to end or close the scope. No order of calls can run the work twice or leave a key held:
 * the first end of an attempt counts, and a run that comes after it ends by itself. Any thread may end the scope, except
 * that a run inside an open transaction must be ended on that transaction's thread.
 */
public interface AttemptScope extends AutoCloseable {
    /**
     * Does what {@link Engine#execute} does, but keeps the key. Running equal calls again is a retry, which does not meet
     * its own key as a duplicate. Running other calls first ends the open attempt.
     */
    Outcome run(List<Call> calls, Task task);

    /** Returns whether an attempt holds its key and waits for a reply or a retry. */
    boolean isOpen();

    /**
     * Ends the attempt with what its caller is told. A reply that comes before the work's outcome, such as a timeout,
     * does not speak for the work: the key then stays held, and is settled by the task's own reply when the work ends.
     *
     * @throws RuntimeException if the record is in the caller's open transaction and cannot be written there
     */
    void end(Reply reply);

    /** Ends the attempt with the task's own reply to its last try. */
    @Override
    void close();

    /** Gives up on pending work whose end will never be reported. Its key falls into doubt as if its worker had died. */
    void abandon();
}
