package dev.idem.internal.steps;

import dev.idem.store.Digest;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiPredicate;
import java.util.function.Predicate;

/** What all the operations with journals share in one engine. */
public final class StepContext {

    final Resumer resumer;
    final NextSteps nextSteps = new NextSteps();
    final List<BiPredicate<Digest, CrashPoint>> crashes = new CopyOnWriteArrayList<>();

    public StepContext(Resumer resumer) {
        this.resumer = resumer;
    }

    public Resumer resumer() {
        return resumer;
    }

    /** Has each operation crash at the points that the test accepts. Returns what ends that. */
    public Runnable crashWhere(Predicate<CrashPoint> test) {
        return crashWhere((id, point) -> test.test(point));
    }

    /** The same for a test that tells operations apart by the ids of their records. */
    public Runnable crashWhere(BiPredicate<Digest, CrashPoint> test) {
        crashes.add(test);
        return () -> crashes.remove(test);
    }
}
