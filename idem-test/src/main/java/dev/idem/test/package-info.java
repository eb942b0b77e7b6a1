/** What tests of stores and of applications need. */
@NullMarked
package dev.idem.test;

import org.jspecify.annotations.NullMarked;
