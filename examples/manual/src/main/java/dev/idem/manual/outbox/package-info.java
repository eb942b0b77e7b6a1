/** The examples of docs/outbox.md. */
@NullMarked
package dev.idem.manual.outbox;

import org.jspecify.annotations.NullMarked;
