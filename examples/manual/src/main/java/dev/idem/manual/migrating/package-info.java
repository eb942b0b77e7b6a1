/** The examples of the page on moving to Idem. */
@NullMarked
package dev.idem.manual.migrating;

import org.jspecify.annotations.NullMarked;
