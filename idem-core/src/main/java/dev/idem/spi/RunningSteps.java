package dev.idem.spi;

import java.lang.reflect.Type;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The steps of one try at guarded work, from {@link RunningAttempt#steps}. {@code Steps} says what each kind promises. */
public interface RunningSteps {

    /** The kinds of step. Their names are stored. */
    enum Kind {
        TRANSACTION,
        /** A call to a receiver that honours keys. */
        KEYED,
        /** A call to a receiver that can be asked. */
        ASKED,
        ONCE
    }

    /** The application's code, which is given the step's key. */
    interface Body<T> {
        @Nullable
        T run(String key) throws Exception;
    }

    /**
     * One step.
     *
     * @param type that of its result, or {@code void}
     * @param ask null unless the kind is {@link Kind#ASKED}
     */
    record Step(
            String name,
            Kind kind,
            Type type,
            Body<?> work,
            @Nullable Body<? extends Optional<?>> ask) {}

    /** Runs the step unless it has finished before, and returns its result as it is stored. */
    @Nullable
    Object run(Step step) throws Exception;
}
