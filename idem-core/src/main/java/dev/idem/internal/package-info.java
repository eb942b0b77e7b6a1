/** What the engine's parts share. It is public only for Idem's own modules, and may change in any release. */
@NullMarked
package dev.idem.internal;

import org.jspecify.annotations.NullMarked;
