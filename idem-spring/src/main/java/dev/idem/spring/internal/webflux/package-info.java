/** The adapter for Spring WebFlux. */
@NullMarked
package dev.idem.spring.internal.webflux;

import org.jspecify.annotations.NullMarked;
