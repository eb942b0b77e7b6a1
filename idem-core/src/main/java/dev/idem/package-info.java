/**
 * What applications use. The entry points are {@link dev.idem.Idem} and what it hands out; they call the engine. The other
 * types, such as {@link dev.idem.Caller} and {@link dev.idem.IdemException}, are the vocabulary of all Idem's packages.
 */
@NullMarked
package dev.idem;

import org.jspecify.annotations.NullMarked;
