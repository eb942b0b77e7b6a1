/**
 * Scheduled methods. A {@code JobScheduler} tells each run from which schedule it comes, and the {@code JobAdvice} in the bean's
 * proxy lets it go on only if this instance is the first to claim its tick.
 */
@NullMarked
package dev.idem.spring.internal.jobs;

import org.jspecify.annotations.NullMarked;
