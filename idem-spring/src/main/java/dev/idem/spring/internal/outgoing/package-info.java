/** What the clients of all transports share. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.outgoing;

import org.jspecify.annotations.NullMarked;
