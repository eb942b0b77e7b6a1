/** The interceptors for gRPC servers and clients. */
@NullMarked
package dev.idem.spring.grpc;

import org.jspecify.annotations.NullMarked;
