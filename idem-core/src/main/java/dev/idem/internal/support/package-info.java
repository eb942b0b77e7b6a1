/** Plumbing that every module may use. It uses no other package of Idem. Internal: it may change in any release. */
@NullMarked
package dev.idem.internal.support;

import org.jspecify.annotations.NullMarked;
