/** The examples of docs/guarantees.md. */
@NullMarked
package dev.idem.manual.guarantees;

import org.jspecify.annotations.NullMarked;
