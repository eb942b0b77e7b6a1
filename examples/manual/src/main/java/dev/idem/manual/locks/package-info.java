/** The examples of docs/locks.md. */
@NullMarked
package dev.idem.manual.locks;

import org.jspecify.annotations.NullMarked;
