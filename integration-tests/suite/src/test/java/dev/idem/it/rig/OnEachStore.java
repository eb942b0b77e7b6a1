package dev.idem.it.rig;

import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.ParameterizedTest;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
/** Runs a test once for each {@link Backend}. */
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedTest(name = "{0}")
@EnumSource(Backend.class)
public @interface OnEachStore {}
