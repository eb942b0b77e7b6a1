/** Who is calling, and for which tenant. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.caller;

import org.jspecify.annotations.NullMarked;
