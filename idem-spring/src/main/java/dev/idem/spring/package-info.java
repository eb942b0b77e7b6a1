/** The annotations, and how an application names its callers. The packages below are for the starter alone. */
@NullMarked
package dev.idem.spring;

import org.jspecify.annotations.NullMarked;
