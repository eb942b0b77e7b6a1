/** The examples of docs/testing.md. */
@NullMarked
package dev.idem.manual.testing;

import org.jspecify.annotations.NullMarked;
