package dev.idem.manual.migrating;

import dev.idem.spring.Idempotent;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@Idempotent(from = Idempotent.From.ARGUMENTS, ttl = "5s")
public @interface RepeatSubmit {}
