/** Acquires claims, renews them and writes their last state. Internal: it may change in any release. */
@NullMarked
package dev.idem.internal.claim;

import org.jspecify.annotations.NullMarked;
