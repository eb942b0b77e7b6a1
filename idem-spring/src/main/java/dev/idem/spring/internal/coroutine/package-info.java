/** Keeps the caller, the attempt and the locks with a Kotlin coroutine. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.coroutine;

import org.jspecify.annotations.NullMarked;
