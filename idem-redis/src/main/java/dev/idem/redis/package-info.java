/**
 * The store on Redis and Valkey. {@code RedisStore} turns a call into a {@code RedisCommand}, {@code RedisExecutor} waits
 * for its reply, {@code CommandBatcher} groups it with others, and a {@code ScriptRunner} runs {@code records.lua}.
 * {@code IndexWriter} enters each claim into the index from which {@code IndexReader} lists the keys in doubt.
 */
@NullMarked
package dev.idem.redis;

import org.jspecify.annotations.NullMarked;
