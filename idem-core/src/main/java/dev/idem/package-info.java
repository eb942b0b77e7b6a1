/** What applications call: {@link dev.idem.Idem}, {@link dev.idem.TokenService} and the refusals. */
@NullMarked
package dev.idem;

import org.jspecify.annotations.NullMarked;
