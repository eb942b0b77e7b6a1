/** Tools for testing an application that uses Idem, or a store of your own. */
@NullMarked
package dev.idem.test;

import org.jspecify.annotations.NullMarked;
