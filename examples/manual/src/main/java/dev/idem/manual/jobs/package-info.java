/** The examples of docs/jobs.md. */
@NullMarked
package dev.idem.manual.jobs;

import org.jspecify.annotations.NullMarked;
