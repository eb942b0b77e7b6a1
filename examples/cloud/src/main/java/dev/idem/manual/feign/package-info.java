/** The OpenFeign example of docs/clients.md. */
@NullMarked
package dev.idem.manual.feign;

import org.jspecify.annotations.NullMarked;
