/** How an adapter digests what a call asks for. Stored records depend on every byte of it. */
@NullMarked
package dev.idem.spi.content;

import org.jspecify.annotations.NullMarked;
