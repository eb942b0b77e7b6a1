/** Jackson 2 and 3 as a codec. Public for the starter only; it may change in any release. */
@NullMarked
package dev.idem.spring.internal.json;

import org.jspecify.annotations.NullMarked;
