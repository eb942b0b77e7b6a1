package dev.idem.it.differential.neighbours;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Tells the suite the traits of a method under test. */
@Retention(RetentionPolicy.RUNTIME)
public @interface Has {
    Trait[] value();
}
