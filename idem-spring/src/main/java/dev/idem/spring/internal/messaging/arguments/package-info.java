/** What a listener's parameters hold: the elements of a batch, and headers. */
@NullMarked
package dev.idem.spring.internal.messaging.arguments;

import org.jspecify.annotations.NullMarked;
