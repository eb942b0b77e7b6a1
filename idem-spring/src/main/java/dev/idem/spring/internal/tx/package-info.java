/** Spring's transactions as the engine sees them. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.tx;

import org.jspecify.annotations.NullMarked;
