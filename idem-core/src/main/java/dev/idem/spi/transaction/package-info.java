/** How a framework shows its transactions to the engine. */
@NullMarked
package dev.idem.spi.transaction;

import org.jspecify.annotations.NullMarked;
