/** The adapter for Spring WebFlux. */
@NullMarked
package dev.idem.spring.webflux;

import org.jspecify.annotations.NullMarked;
