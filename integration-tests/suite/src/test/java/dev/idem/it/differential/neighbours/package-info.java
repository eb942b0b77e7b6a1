/**
 * The methods under test, each with Idem beside some other advice. A class here is a service, and its subclass {@code
 * Handlers} makes the same methods MVC handlers. A new method with {@code @Idempotent} joins the suite by itself. A new
 * class must be listed in {@code Stack}.
 */
package dev.idem.it.differential.neighbours;
