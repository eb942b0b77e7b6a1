/** A RocketMQ for tests. */
@NullMarked
package dev.idem.rocketmq;

import org.jspecify.annotations.NullMarked;
