/** The examples of the page on HTTP clients. */
@NullMarked
package dev.idem.manual.clients;

import org.jspecify.annotations.NullMarked;
