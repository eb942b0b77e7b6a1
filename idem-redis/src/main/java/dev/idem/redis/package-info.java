/** The store on Redis and Valkey. */
@NullMarked
package dev.idem.redis;

import org.jspecify.annotations.NullMarked;
