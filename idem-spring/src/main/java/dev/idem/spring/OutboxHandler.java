package dev.idem.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.aot.hint.annotation.Reflective;

/**
 * Gives a method of a bean the entries that were added to the {@link dev.idem.Outbox} under a name, each at least once. The method's
 * one parameter is the payload. If it returns, the entry is handled, and if it throws, the entry comes again later. With {@code
 * Transactional} on the outbox's database, its writes happen exactly once.
 */
@Documented
@Reflective(MethodHints.class)
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface OutboxHandler {

    /** The name of its entries, which takes <code>${placeholders}</code>. The method and its class may be renamed freely. */
    String value();
}
