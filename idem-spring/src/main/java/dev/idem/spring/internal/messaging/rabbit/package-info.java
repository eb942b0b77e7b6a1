/** What a RabbitMQ delivery consists of: the tags by which it is acknowledged, and the fragments of a sender's batch. */
@NullMarked
package dev.idem.spring.internal.messaging.rabbit;

import org.jspecify.annotations.NullMarked;
