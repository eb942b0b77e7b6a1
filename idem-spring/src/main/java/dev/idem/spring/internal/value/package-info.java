/** Java values as keys and as content. Stored records depend on every byte that is made here. */
@NullMarked
package dev.idem.spring.internal.value;

import org.jspecify.annotations.NullMarked;
