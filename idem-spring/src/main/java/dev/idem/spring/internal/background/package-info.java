/** Finds the methods that Idem calls by itself: those that it resumes, and the handlers of the outbox. */
@NullMarked
package dev.idem.spring.internal.background;

import org.jspecify.annotations.NullMarked;
