/** Spring's transactions as the engine sees them. Public for the starter only; it may change in any release. */
@NullMarked
package dev.idem.spring.internal.tx;

import org.jspecify.annotations.NullMarked;
