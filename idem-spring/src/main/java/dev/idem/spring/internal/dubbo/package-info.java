/** The filters and the adapter for Dubbo 3. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.dubbo;

import org.jspecify.annotations.NullMarked;
