/** What the annotations say of a method, read and checked at start-up. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.method;

import org.jspecify.annotations.NullMarked;
