package dev.idem.internal.claim;

import dev.idem.store.Claim;
import dev.idem.store.Store;
import dev.idem.store.Store.Renewal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One pass over the leases that are due in one store, which renews them in batches. */
final class RenewalRound {

    private static final int BATCH = 1_000;

    /** A silent connection fails one batch, and the next gets a new one. After this many, the store counts as down. */
    private static final int MAX_FAILURES_IN_A_ROW = 3;

    private final ClaimContext context;
    private final Store store;
    private final Duration timeout;
    private int failuresInARow;
    private int failed;
    private @Nullable RuntimeException lastFailure;

    RenewalRound(ClaimContext context, Store store, Duration timeout) {
        this.context = context;
        this.store = store;

        this.timeout = timeout;
    }

    /** A lease is reserved only while its own batch is under way, so that its transactions can write in the meantime. */
    void renew(List<Lease> due) {
        List<Lease> batch = new ArrayList<>();
        List<Claim> claims = new ArrayList<>();
        for (Lease lease : due) {
            if (lease.isRenewing() && lease.beginWrite(lease.version())) {
                batch.add(lease);
                claims.addAll(lease.claims());
            }
            if (claims.size() >= BATCH) {
                renewReserved(batch, claims);
                batch = new ArrayList<>();
                claims = new ArrayList<>();
            }
        }
        renewReserved(batch, claims);
    }

    /** Returns the number of leases that were neither renewed nor found to be lost. */
    int failed() {
        return failed;
    }

    @Nullable
    RuntimeException lastFailure() {
        return lastFailure;
    }

    private void renewReserved(List<Lease> batch, List<Claim> claims) {
        try {
            long sentAt = context.scheduler().nanoTime();
            List<Renewal> answers = new ArrayList<>(claims.size());
            for (int from = 0; from < claims.size(); from += BATCH) {
                answers.addAll(send(claims.subList(from, Math.min(from + BATCH, claims.size()))));
            }
            int next = 0;
            for (Lease lease : batch) {
                List<Renewal> own = answers.subList(next, next + lease.claims().size());
                next += own.size();
                failed += own.contains(Renewal.UNKNOWN) ? 1 : 0;
                lease.renewed(sentAt, own);
            }
        } finally {
            batch.forEach(Lease::endWrite);
        }
    }

    private List<Renewal> send(List<Claim> claims) {
        if (failuresInARow < MAX_FAILURES_IN_A_ROW) {
            try {
                List<Renewal> answers =
                        context.observers().timed(store, "renew", () -> store.renewEach(claims, timeout));
                failuresInARow = 0;
                return answers;
            } catch (RuntimeException e) {
                failuresInARow++;
                lastFailure = e;
            }
        }
        return Collections.nCopies(claims.size(), Renewal.UNKNOWN);
    }
}
