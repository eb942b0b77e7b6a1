/** The settings, threads, clock and observers of one engine. Internal: they may change in any release. */
@NullMarked
package dev.idem.internal.runtime;

import org.jspecify.annotations.NullMarked;
