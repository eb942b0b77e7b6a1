/** Adapts Idem to Spring for GraphQL, whose controller methods are guarded as services. */
@NullMarked
package dev.idem.spring.internal.graphql;

import org.jspecify.annotations.NullMarked;
