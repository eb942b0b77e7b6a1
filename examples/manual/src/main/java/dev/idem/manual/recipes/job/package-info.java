/** The recipe for a scheduled job. */
@NullMarked
package dev.idem.manual.recipes.job;

import org.jspecify.annotations.NullMarked;
