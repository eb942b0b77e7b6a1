package dev.idem;

import dev.idem.internal.support.Troubleshooting;

/**
 * The lease of a lock lapsed while its holder was away, so another call may have overlapped this one. Thrown before a
 * commit, it rolls that transaction back. Whatever the call did outside a transaction stands.
 */
public final class LockLostException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    public LockLostException(String name) {
        super(Troubleshooting.withPointer("The lock " + name + " was lost before its holder finished", "lock-lost"));
    }
}
