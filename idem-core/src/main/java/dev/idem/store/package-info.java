/** What a store implements, and the memory store. */
@NullMarked
package dev.idem.store;

import org.jspecify.annotations.NullMarked;
