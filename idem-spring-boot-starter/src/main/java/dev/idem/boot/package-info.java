/** The auto-configuration and its properties. */
@NullMarked
package dev.idem.boot;

import org.jspecify.annotations.NullMarked;
