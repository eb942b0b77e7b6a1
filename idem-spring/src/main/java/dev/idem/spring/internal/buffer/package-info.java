/** Keeps the bytes of HTTP bodies within budgets of memory and disk. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.buffer;

import org.jspecify.annotations.NullMarked;
