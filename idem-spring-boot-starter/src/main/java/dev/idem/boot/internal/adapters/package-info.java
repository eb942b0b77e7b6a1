/** The beans of the adapters for jobs, Kotlin, GraphQL, RPC and Spring Cloud Stream. */
@NullMarked
package dev.idem.boot.internal.adapters;

import org.jspecify.annotations.NullMarked;
