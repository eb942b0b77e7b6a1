/** The recipe for a Kafka consumer. */
@NullMarked
package dev.idem.manual.recipes.consumer;

import org.jspecify.annotations.NullMarked;
