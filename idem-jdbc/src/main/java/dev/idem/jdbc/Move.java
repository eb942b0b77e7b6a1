package dev.idem.jdbc;

/** What came of asking {@link Transitions} to move a row. */
public sealed interface Move<S> {

    /** Returns whether this call made the move, and so should do what goes with it. */
    default boolean applied() {
        return this instanceof Applied;
    }

    /** This call made the move. */
    record Applied<S>() implements Move<S> {}

    /** The row was in the wanted state before. */
    record AlreadyThere<S>() implements Move<S> {}

    /** No move leads from the row's state to the wanted one. */
    record NotAllowed<S>(S current) implements Move<S> {}

    /** No row has the id. */
    record NoSuchRow<S>() implements Move<S> {}
}
