/** The Spring Cloud Stream example of docs/messaging.md. */
@NullMarked
package dev.idem.manual.stream;

import org.jspecify.annotations.NullMarked;
