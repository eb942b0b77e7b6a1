package dev.idem.spring.internal.method;

import dev.idem.spi.content.UnloadedParts;
import dev.idem.store.Digest;

/** What a call asks for, as a digest, and the parts of it that were not loaded. */
public record Content(Digest digest, UnloadedParts unloaded) {}
