/** The outbox: its entries from the transaction that adds them to their handlers. */
@NullMarked
package dev.idem.internal.outbox;

import org.jspecify.annotations.NullMarked;
