/** Durable steps, and the resumption of unfinished operations. */
@NullMarked
package dev.idem.internal.steps;

import org.jspecify.annotations.NullMarked;
