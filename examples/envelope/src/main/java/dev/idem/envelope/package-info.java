/**
 * The recipe for an HTTP 200 envelope. It is not null-marked, so that a reader can paste it into a project that lacks
 * JSpecify.
 */
package dev.idem.envelope;
