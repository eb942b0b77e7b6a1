package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Call;
import jakarta.validation.Constraint;
import jakarta.validation.ConstraintValidator;
import jakarta.validation.ConstraintValidatorContext;
import jakarta.validation.Payload;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** A constraint that always holds, and records each time that it is checked. */
@Retention(RetentionPolicy.RUNTIME)
@Constraint(validatedBy = Recorded.Validator.class)
public @interface Recorded {

    String message() default "";

    Class<?>[] groups() default {};

    Class<? extends Payload>[] payload() default {};

    class Validator implements ConstraintValidator<Recorded, Object> {
        @Override
        public boolean isValid(Object value, ConstraintValidatorContext context) {
            Call.record("validator checks " + value);
            return true;
        }
    }
}
