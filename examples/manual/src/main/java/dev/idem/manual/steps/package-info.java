/** The examples of docs/steps.md. */
@NullMarked
package dev.idem.manual.steps;

import org.jspecify.annotations.NullMarked;
