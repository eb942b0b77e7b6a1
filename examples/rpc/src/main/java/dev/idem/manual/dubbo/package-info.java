/** The Dubbo examples of docs/rpc.md. */
@NullMarked
package dev.idem.manual.dubbo;

import org.jspecify.annotations.NullMarked;
