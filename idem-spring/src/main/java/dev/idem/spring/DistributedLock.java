package dev.idem.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.aot.hint.annotation.Reflective;

/**
 * Lets one call per key run at a time, across all instances. The lock is renewed while the method runs, and released
 * when it has ended, and with it the surrounding transaction or the {@code CompletableFuture} that it returns. A nested
 * call on the same key re-enters. It stands outside {@link Idempotent} and {@code @Transactional}. A scheduler's
 * call that finds the lock busy is skipped.
 */
@Documented
@Reflective(MethodHints.class)
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface DistributedLock {

    /**
     * SpEL over the parameters and {@code #caller}, such as {@code #orderNo}. A collection, such as <code>
     * {#from, #to}</code>, takes all its locks or none.
     */
    String key();

    /** Methods that share a name share locks. The default is the class, method and parameter types. */
    String name() default "";

    /** How long to wait for a busy lock, such as {@code 5s}. The default is not at all. */
    String waitFor() default "";

    /** What a user is told when the lock is busy: plain text, or a code of the {@code MessageSource} in braces. */
    String message() default "";

    /** How long the method may run before the lock is no longer renewed, and lapses. The default is no limit. */
    String maxRunTime() default "";

    /**
     * SpEL over the parameters that names the tenant, such as {@code #merchant}, in place of the caller's own. The
     * default is the {@link Idempotent#tenant} of the same method.
     */
    String tenant() default "";

    /** Whether all tenants share the lock, so that a call needs no tenant. */
    boolean global() default false;
}
