/**
 * What an adapter needs in order to guard a new kind of call: it gives the {@link dev.idem.spi.Engine} a {@link
 * dev.idem.spi.Call} and a {@link dev.idem.spi.Task}, and gets an {@link dev.idem.spi.Outcome}. Applications do not need
 * this package, and it may change between minor releases.
 */
@NullMarked
package dev.idem.spi;

import org.jspecify.annotations.NullMarked;
