/** Guarded and locked methods that return a Mono. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.reactor;

import org.jspecify.annotations.NullMarked;
