/** Who is calling, and for which tenant. Public for the starter only; it may change in any release. */
@NullMarked
package dev.idem.spring.internal.caller;

import org.jspecify.annotations.NullMarked;
