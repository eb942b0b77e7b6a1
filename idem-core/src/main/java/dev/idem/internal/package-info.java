/** The engine itself, which ties the packages below together. Internal: it may change in any release. */
@NullMarked
package dev.idem.internal;

import org.jspecify.annotations.NullMarked;
