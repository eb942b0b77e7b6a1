/** Jackson 2 and 3 as a codec. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.json;

import org.jspecify.annotations.NullMarked;
