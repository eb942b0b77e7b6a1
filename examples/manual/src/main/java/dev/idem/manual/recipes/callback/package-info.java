/** The recipe for a payment callback. */
@NullMarked
package dev.idem.manual.recipes.callback;

import org.jspecify.annotations.NullMarked;
