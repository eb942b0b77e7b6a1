package dev.idem.engine;

/** What becomes of a record when its attempt ends. */
enum Verdict {
    KEEP,
    FREE,
    DOUBT
}
