/** The examples of the page on GraphQL. */
@NullMarked
package dev.idem.manual.graphql;

import org.jspecify.annotations.NullMarked;
