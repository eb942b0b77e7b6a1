/** The store on a relational database. */
@NullMarked
package dev.idem.jdbc;

import org.jspecify.annotations.NullMarked;
