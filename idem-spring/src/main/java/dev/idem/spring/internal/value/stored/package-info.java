/** Java values as stored bytes: results, and the values that must last through a deployment. Stored records depend on every byte. */
@NullMarked
package dev.idem.spring.internal.value.stored;

import org.jspecify.annotations.NullMarked;
