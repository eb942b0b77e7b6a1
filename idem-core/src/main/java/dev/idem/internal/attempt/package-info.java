/** Runs guarded work and decides what becomes of its key. Internal: it may change in any release. */
@NullMarked
package dev.idem.internal.attempt;

import org.jspecify.annotations.NullMarked;
