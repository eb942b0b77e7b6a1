/**
 * The adapter for Spring MVC. A request passes it twice. {@code ServletHandlerAdapter} buffers it and calls Spring's own
 * adapter, which binds the arguments and calls the controller's proxy. There {@code ServletMethodAdapter} claims the key.
 * Back in the handler adapter, the response is stored and sent. Internal: it may change in any release.
 */
@NullMarked
package dev.idem.spring.internal.servlet;

import org.jspecify.annotations.NullMarked;
