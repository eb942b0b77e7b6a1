/** The examples of docs/messaging.md. */
@NullMarked
package dev.idem.manual.messaging;

import org.jspecify.annotations.NullMarked;
