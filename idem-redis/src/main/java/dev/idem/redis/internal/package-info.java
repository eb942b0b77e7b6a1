/** The way to Redis: the bytes of keys and records, the calls of {@code records.lua}, and each client that sends them. */
@NullMarked
package dev.idem.redis.internal;

import org.jspecify.annotations.NullMarked;
