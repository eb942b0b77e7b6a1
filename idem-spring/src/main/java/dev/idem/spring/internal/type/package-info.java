/** What is known of Java's types and of those in libraries that may be absent. */
@NullMarked
package dev.idem.spring.internal.type;

import org.jspecify.annotations.NullMarked;
