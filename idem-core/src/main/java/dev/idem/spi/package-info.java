/**
 * What an adapter needs in order to guard a new kind of call: it gives the {@link dev.idem.spi.Engine} a {@link
 * dev.idem.spi.Call} and a {@link dev.idem.spi.Task}, and gets an {@link dev.idem.spi.Outcome}. Applications do not need
 * this package, and it may change between minor releases.
 *
 * <p>An <i>attempt</i> is one call's turn at a key, and has several <i>tries</i> if it is retried. It <i>claims</i> the
 * key's record, either in the application's transaction or under a <i>lease</i>, which it renews. A key is <i>in doubt</i>
 * if its attempt has failed or vanished and may have had an effect.
 */
@NullMarked
package dev.idem.spi;

import org.jspecify.annotations.NullMarked;
