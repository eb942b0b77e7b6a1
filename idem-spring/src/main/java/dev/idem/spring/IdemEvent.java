package dev.idem.spring;

/**
 * Published as a Spring application event, on the thread that finds it out, which may be a request's. Keep listeners
 * short or asynchronous. What they throw is logged, and does not reach the call.
 */
public sealed interface IdemEvent {

    String operation();

    /** Returns the key, cut to 255 characters. It is empty for a token and for a call keyed by its arguments. */
    String key();

    /** Returns who made the call, as {@code id} or {@code tenant/id}, or an empty string. */
    String caller();

    /** A repeat was given the stored result. */
    record Replayed(String operation, String key, String caller) implements IdemEvent {}

    /** An attempt has left its key in doubt, this instance has found it so, or a repeat has been refused because it is. */
    record InDoubt(String operation, String key, String caller) implements IdemEvent {}

    /** An attempt's claim is no longer its own, or a lock is gone or has had no renewal for a whole lease. */
    record LeaseLost(String operation, String key, String caller) implements IdemEvent {}
}
