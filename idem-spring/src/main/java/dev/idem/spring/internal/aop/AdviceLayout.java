package dev.idem.spring.internal.aop;

import dev.idem.spring.internal.tx.DeclaredTransaction;
import org.jspecify.annotations.Nullable;

/**
 * What stands around one guarded method in its proxy.
 *
 * @param transaction null if no transaction advice applies to the method
 * @param resultIsFinal whether nothing outside the transaction can change what the method returns
 */
record AdviceLayout(@Nullable DeclaredTransaction transaction, boolean resultIsFinal) {}
