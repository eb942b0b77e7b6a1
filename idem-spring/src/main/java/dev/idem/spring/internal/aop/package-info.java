/** From an annotation to a call on the engine. Public for the starter only; it may change in any release. */
@NullMarked
package dev.idem.spring.internal.aop;

import org.jspecify.annotations.NullMarked;
