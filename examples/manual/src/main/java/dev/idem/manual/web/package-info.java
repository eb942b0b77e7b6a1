/** The examples of the pages on HTTP, handlers and services. */
@NullMarked
package dev.idem.manual.web;

import org.jspecify.annotations.NullMarked;
