package dev.idem.spring.internal.jobs;

import dev.idem.spi.Engine;
import java.time.Duration;

/**
 * What all runs of one job need in order to claim their ticks.
 *
 * @param operation the name under which the instances share its records
 * @param maxRunTime when a run with a fixed delay stops holding up the other instances
 */
record Job(Engine engine, String operation, Duration maxRunTime) {}
