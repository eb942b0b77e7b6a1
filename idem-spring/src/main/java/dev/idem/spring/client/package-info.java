/** The caller's side: gives outgoing requests a key, and retries them under it. */
@NullMarked
package dev.idem.spring.client;

import org.jspecify.annotations.NullMarked;
