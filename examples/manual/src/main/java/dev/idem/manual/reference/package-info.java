/** The examples of the reference pages on the annotation, on keys and content, on transactions and on tenants. */
@NullMarked
package dev.idem.manual.reference;

import org.jspecify.annotations.NullMarked;
