package dev.idem.internal.claim;

import dev.idem.store.Digest;
import dev.idem.store.Store;

/** Names one record. Two databases, such as those of two tenants, may each have a record with one id. */
record RecordId(Store store, Digest id) {}
