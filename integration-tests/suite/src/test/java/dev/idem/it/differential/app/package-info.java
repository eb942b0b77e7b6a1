/** The application that the differential suite runs with and without Idem, and the probes that record its events. */
package dev.idem.it.differential.app;
