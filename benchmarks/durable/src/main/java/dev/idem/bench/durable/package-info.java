/** The benchmarks of steps and the outbox. {@code docs/performance.md} explains them. */
@NullMarked
package dev.idem.bench.durable;

import org.jspecify.annotations.NullMarked;
