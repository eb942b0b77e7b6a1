/** The application that the benchmarks call: one piece of work, guarded by Idem and by each alternative. */
@NullMarked
package dev.idem.bench.app;

import org.jspecify.annotations.NullMarked;
