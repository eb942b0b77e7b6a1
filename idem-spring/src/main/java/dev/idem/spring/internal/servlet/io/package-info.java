/** Reads and writes the servlet container's own requests and responses, and knows nothing of guarded handlers. */
@NullMarked
package dev.idem.spring.internal.servlet.io;

import org.jspecify.annotations.NullMarked;
