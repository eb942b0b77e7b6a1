/** The adapter for message listeners. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.messaging;

import org.jspecify.annotations.NullMarked;
