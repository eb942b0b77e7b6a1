package dev.idem.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.aot.hint.annotation.Reflective;

/**
 * Makes a repeated call to a controller, service or listener method have the effect of one call. It also works as a
 * meta-annotation. Durations are strings such as {@code 30s} or {@code 24h}, and take <code>${placeholders}</code>.
 *
 * <p>The guard is a proxy's advice, so a call through {@code this} is not guarded.
 */
@Documented
@Reflective(MethodHints.class)
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface Idempotent {

    /** The {@link #content} with which nothing is compared, so that the key alone says which calls are repeats. */
    String NONE = "none";

    /**
     * A business key, in SpEL over the parameters, such as {@code #order.orderNo}. Handlers also have the caller's id
     * as {@code #caller}, and listeners have {@code #headers} and, in a batch, {@code #item}. A null or blank value is refused.
     * It may name beans. For several parts write a list, such as <code>{#userId, #couponId}</code>.
     */
    String key() default "";

    /**
     * SpEL over the parameters for what a repeat must have in common with the first call, such as {@code #order.amount}, or
     * {@link #NONE}. The default is the request as it was sent, or the state of a service's arguments.
     */
    String content() default "";

    /** Whether any caller gets the result of a business key. The default is to refuse other callers as duplicates. */
    boolean shared() default false;

    /** Where the key comes from if there is no {@link #key}. */
    From from() default From.AUTO;

    /**
     * The operation. Keys of different operations never meet. The default is the HTTP method and route, or the class,
     * method and parameter types. It must be given with {@code ttl = "forever"}.
     */
    String name() default "";

    /** How long a finished record is kept, or {@code forever}. The default is {@code idem.ttl}, or 5s for arguments. */
    String ttl() default "";

    /** How long a repeat waits for a running attempt. The default is {@code idem.wait-for}. */
    String waitFor() default "";

    /** What a repeat gets. */
    OnDuplicate onDuplicate() default OnDuplicate.AUTO;

    /**
     * What a user is told when a repeat is refused as {@code duplicate} or {@code in-progress}: plain text, or a code of
     * the {@code MessageSource} in braces, such as <code>{order.placed}</code>. See {@link dev.idem.IdemException#userMessage}.
     */
    String message() default "";

    /** If false, a call without a key runs as if there were no annotation. */
    boolean required() default true;

    /** Admits requests with no known caller, which share one scope. {@code idem.anonymous} does so for all handlers. */
    boolean anonymous() default false;

    /** Parameters, or fields as dotted paths from the top, that differ between retries. */
    String[] ignore() default {};

    /** Where the method's effects are, which says what proves that a failed attempt has had none. */
    Effects effects() default Effects.ANY;

    /**
     * For how long Idem goes on with a call that has failed or crashed, on any instance and with no client. It is for service
     * methods that have a {@link #name} and a {@link #key}, and either steps or {@link #recover}. The arguments, caller and tenant
     * are stored. A failure after which Idem goes on reaches the caller as {@code in-progress}.
     */
    String resumeWithin() default "";

    /**
     * SpEL over the parameters that names the tenant, such as {@code #merchant}, in place of the caller's own.
     * Guarded and locked calls further in have the same tenant.
     */
    String tenant() default "";

    /** Whether all tenants share the key, so that a call needs no tenant. */
    boolean global() default false;

    /** How long an attempt may run before its lease is no longer renewed and its key is in doubt. The default is no limit. */
    String maxRunTime() default "";

    /**
     * Exceptions that show that nothing happened, and so free the key. The default is {@code idem.retry-on}, which frees no
     * key once a transaction of the attempt has committed.
     */
    Class<? extends Throwable>[] retryOn() default {};

    /** Exceptions that are final, even after a rollback. */
    Class<? extends Throwable>[] keepOn() default {};

    /**
     * SpEL over {@code #result} and the parameters. If true, nothing is stored and the key is freed. The default is {@code
     * idem.unless}, which frees no key once a transaction of the attempt has committed.
     */
    String unless() default "";

    /**
     * A method of the same bean, with the same parameters, that returns an {@code Optional} of the result. It is asked
     * when the key is in doubt (if empty, the work runs again) and when the work violates a unique index (if empty, the
     * exception stands). What it returns goes to the current caller, so it must check whose row it has found.
     */
    String recover() default "";

    /** What a repeat does with a key in doubt, where there is no {@link #recover}. */
    WhenInDoubt whenInDoubt() default WhenInDoubt.AUTO;

    /**
     * The source of the key. With {@link #TOKEN} or {@link #HEADER}, a service takes that of the request that it serves. Each
     * of its calls in one request has a record of its own.
     */
    enum From {
        /** On a handler or a GraphQL controller method, the token if one is sent, else the header. */
        AUTO,
        /** A one-time token, in {@code X-Idempotent-Token} or the form field {@code _idempotentToken}. */
        TOKEN,
        /** The {@code Idempotency-Key} header. */
        HEADER,
        /** The content itself, for a short window against double clicks. */
        ARGUMENTS
    }

    /** Where a method's effects are. */
    enum Effects {
        /** Anywhere. What the method does outside a transaction is unseen, and may have happened. */
        ANY,
        /**
         * Each is a write in a Spring transaction, as in a controller over {@code @Transactional} services. The key is free
         * after a failure if none committed, and on the database store after a crash as well.
         */
        TRANSACTIONS,
        /** Each is in one of the method's {@link dev.idem.Steps}, so that it resumes where it has stopped. */
        STEPS
    }

    /** The answer to a repeat. */
    enum OnDuplicate {
        /** {@link #REJECT} for tokens and arguments, {@link #REPLAY} for all else. */
        AUTO,
        /** The stored result. */
        REPLAY,
        /** A refusal, without waiting. */
        REJECT
    }

    /** The answer to a key whose attempt may or may not have taken effect. */
    enum WhenInDoubt {
        /** The same as {@link #HOLD}. A listener whose record is not in its transaction must make a choice, or recover. */
        AUTO,
        /** Refuse repeats until the key is settled. */
        HOLD,
        /** Run again, at the risk of a second effect. */
        RERUN
    }
}
