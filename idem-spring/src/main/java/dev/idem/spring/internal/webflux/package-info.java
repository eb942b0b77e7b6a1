/** The adapter for Spring WebFlux. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.webflux;

import org.jspecify.annotations.NullMarked;
