/** The application of docs/tutorial.md, as it is at the end of that page. */
@NullMarked
package dev.idem.manual.tutorial;

import org.jspecify.annotations.NullMarked;
