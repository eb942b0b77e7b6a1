/** The SQL of the database store: its statements, and what differs between databases. It runs on any given connection. */
@NullMarked
package dev.idem.jdbc.internal;

import org.jspecify.annotations.NullMarked;
