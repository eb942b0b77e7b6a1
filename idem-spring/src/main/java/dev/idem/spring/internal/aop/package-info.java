/** Idem's advice: its places in a proxy, and the way from there to the engine. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.aop;

import org.jspecify.annotations.NullMarked;
