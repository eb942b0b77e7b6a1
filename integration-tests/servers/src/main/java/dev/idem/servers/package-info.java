/** Processes that tests start on loopback and take down again. */
@NullMarked
package dev.idem.servers;

import org.jspecify.annotations.NullMarked;
