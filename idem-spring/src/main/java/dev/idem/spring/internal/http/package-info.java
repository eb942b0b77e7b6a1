/** The HTTP rules, free of any server. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.http;

import org.jspecify.annotations.NullMarked;
