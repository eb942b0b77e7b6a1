/** The benchmarks. {@code docs/performance.md} explains them. */
@NullMarked
package dev.idem.bench;

import org.jspecify.annotations.NullMarked;
