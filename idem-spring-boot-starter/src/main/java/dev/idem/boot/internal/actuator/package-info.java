/** The actuator's endpoint {@code idem}. */
@NullMarked
package dev.idem.boot.internal.actuator;

import org.jspecify.annotations.NullMarked;
