/** How the database store reaches its tables: routes, the places to which they lead, and a second pool for each. */
@NullMarked
package dev.idem.jdbc.internal.place;

import org.jspecify.annotations.NullMarked;
