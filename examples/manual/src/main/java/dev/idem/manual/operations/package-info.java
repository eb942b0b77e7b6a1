/** The examples of docs/operations.md. */
@NullMarked
package dev.idem.manual.operations;

import org.jspecify.annotations.NullMarked;
