package dev.idem.it.differential;

import com.baomidou.dynamic.datasource.annotation.DSTransactional;
import dev.idem.it.differential.app.Call;
import dev.idem.it.differential.app.Ending;
import dev.idem.it.differential.app.Entry;
import dev.idem.it.differential.app.LineWriter;
import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.neighbours.Trait;

/** One point of the cross: a method, the way to it, the mapper that it writes with, and how its first call ends. */
record Scenario(Subject subject, Entry entry, Class<? extends LineWriter> writer, Ending ending) {

    boolean isPossible() {
        return subject.isHandler() == (entry == Entry.HANDLER)
                && !(subject.has(Trait.SAVEPOINTS) && usesJpa())
                && !(subject.has(Trait.RESULT_CHANGES_AT_FLUSH) && entry.hasTransaction())
                && !breaksDynamicDataSource();
    }

    /** After a failed beforeCommit hook, that library leaves its transaction open on the thread, even without Idem. */
    private boolean breaksDynamicDataSource() {
        return ending == Ending.THROWS_BEFORE_COMMIT
                && (subject.method().isAnnotationPresent(DSTransactional.class) || entry.hasDsTransaction());
    }

    boolean usesJpa() {
        return writer == LineWriter.Jpa.class;
    }

    /** Returns whether something outside Idem begins the transaction, for a repeat as for a first call. */
    boolean hasOuterTransaction() {
        return entry.hasTransaction() || subject.has(Trait.OUTER_TRANSACTION);
    }

    /** The order's id is the same in every application, so that messages which quote it can be compared. */
    Call.Plan plan(boolean first) {
        Order order = new Order(Integer.toHexString(toString().hashCode()) + "-"
                + subject.method().getName());
        return new Call.Plan(order, subject.method(), entry, writer, first ? ending : Ending.SUCCEEDS, first);
    }

    @Override
    public String toString() {
        return subject.method().getName() + " " + entry + " " + writer.getSimpleName() + " " + ending;
    }
}
