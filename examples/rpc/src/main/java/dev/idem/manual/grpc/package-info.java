/** The gRPC examples of docs/rpc.md. */
@NullMarked
package dev.idem.manual.grpc;

import org.jspecify.annotations.NullMarked;
