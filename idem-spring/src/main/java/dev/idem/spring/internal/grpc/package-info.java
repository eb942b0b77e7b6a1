/** The adapter for unary gRPC methods. Internal: it may change in any release. */
@NullMarked
package dev.idem.spring.internal.grpc;

import org.jspecify.annotations.NullMarked;
