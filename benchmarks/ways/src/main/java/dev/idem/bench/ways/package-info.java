/** The comparison {@code ways}: one piece of work behind each framework that can call it, unguarded and guarded. */
@NullMarked
package dev.idem.bench.ways;

import org.jspecify.annotations.NullMarked;
