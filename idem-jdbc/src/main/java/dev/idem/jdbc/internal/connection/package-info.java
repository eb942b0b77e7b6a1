/** Lends connections to the work that runs on them, and limits the wait for them. */
@NullMarked
package dev.idem.jdbc.internal.connection;

import org.jspecify.annotations.NullMarked;
