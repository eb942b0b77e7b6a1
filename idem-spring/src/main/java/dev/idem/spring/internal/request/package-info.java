/** Guards a service with the key or token of the request that it serves. */
@NullMarked
package dev.idem.spring.internal.request;

import org.jspecify.annotations.NullMarked;
