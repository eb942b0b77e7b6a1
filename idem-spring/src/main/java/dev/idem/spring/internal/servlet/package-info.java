/** The adapter for Spring MVC. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.servlet;

import org.jspecify.annotations.NullMarked;
