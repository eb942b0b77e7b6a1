/** The engine, public only for Idem's own adapters. It may change in any release. */
@NullMarked
package dev.idem.engine;

import org.jspecify.annotations.NullMarked;
