/** The examples of docs/architecture.md. */
@NullMarked
package dev.idem.manual.adapter;

import org.jspecify.annotations.NullMarked;
