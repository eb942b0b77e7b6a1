/** A small shop that shows each of Idem's guards. */
@NullMarked
package dev.idem.shop;

import org.jspecify.annotations.NullMarked;
