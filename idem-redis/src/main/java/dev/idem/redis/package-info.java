/**
 * The store on Redis and Valkey. {@code RedisStore} turns a call into a {@code RedisCommand}, {@code RedisExecutor} waits
 * for its reply, {@code CommandBatcher} groups it with others, and a {@code ScriptRunner} runs {@code records.lua}.
 */
@NullMarked
package dev.idem.redis;

import org.jspecify.annotations.NullMarked;
