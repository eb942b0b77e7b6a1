/** Asks of particular drivers what JDBC does not offer. */
@NullMarked
package dev.idem.jdbc.internal.driver;

import org.jspecify.annotations.NullMarked;
