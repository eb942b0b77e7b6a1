/** Distributed locks. Internal: they may change in any release. */
@NullMarked
package dev.idem.internal.lock;

import org.jspecify.annotations.NullMarked;
