/** The recipe for a payment through a gateway. */
@NullMarked
package dev.idem.manual.recipes.payment;

import org.jspecify.annotations.NullMarked;
