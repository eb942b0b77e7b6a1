package dev.idem.store;

import dev.idem.SetupException;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/**
 * Tries a store for real before the first call goes through it, since a proxy, a firewall or a missing permission may
 * refuse only the statements that a repeat or a renewal needs. It uses two random keys, and removes them again.
 */
public final class StoreTrial {
    /** If the process dies in the middle of a trial, its records expire by themselves and are never in doubt. */
    private static final Claim.Times TIMES = new Claim.Times(60_000, 0, 60_000);

    private static final Label LABEL = new Label("idem", "start-up trial", "", "");
    private static final byte[] RESULT = {0, 1, (byte) 0xFF};
    private static final SecureRandom RANDOM = new SecureRandom();

    /** A step of the trial threw, or gave a wrong answer. The store knows whether that means that it is only down. */
    public static final class Failed extends RuntimeException {
        private static final long serialVersionUID = 1L;

        private final String step;

        private Failed(String step, RuntimeException cause) {
            super(step + " failed: " + cause.getMessage(), cause);
            this.step = step;
        }

        private Failed(String step) {
            super(step + " got a wrong answer");
            this.step = step;
        }

        /** Returns the name of the step, such as "A renewal". */
        public String step() {
            return step;
        }
    }

    private StoreTrial() {}

    /**
     * Runs each kind of write once.
     *
     * @throws Failed at the first step that does not work
     */
    public static void run(Store store) {
        List<Claim> claims = Stream.generate(StoreTrial::newClaim)
                .limit(2)
                .sorted(Comparator.comparing(Claim::id))
                .toList();
        try {
            tryWrites(store, claims);
        } catch (Failed e) {
            cleanUpAfter(e, () -> claims.forEach(store::release));
            throw e;
        }
        step("A purge", () -> {
            store.purge();
            return true;
        });
    }

    private static void tryWrites(Store store, List<Claim> claims) {
        Claim first = claims.get(0);
        Claim repeat = first.by(RANDOM.nextLong(), TIMES);
        step("A claim", () -> store.claim(first) == Found.Signal.ACQUIRED);
        step("A repeat", () -> store.claim(repeat) instanceof Found.Existing found && found.owner() == first.owner());
        step("A renewal", () -> store.renew(first));
        step("A completion", () -> store.complete(first, RESULT));
        step(
                "A replay",
                () -> store.claim(repeat) instanceof Found.Existing found && Arrays.equals(found.result(), RESULT));
        step("A release", () -> store.release(first));
        step("A claim of two keys", () -> store.claimAll(claims).stream().allMatch(Found.Signal.ACQUIRED::equals));
        step("A renewal of two keys", () -> store.renewAll(claims));
        step("A completion of two keys", () -> store.completeAll(claims));
        step("A release of two keys", () -> claims.stream().allMatch(store::release));
    }

    /**
     * Runs one step, which says whether it got the right answer. A store may add steps of its own with it.
     *
     * @throws Failed if it did not, or if it threw anything but a {@link SetupException} or the failure of a step inside it
     */
    public static void step(String name, BooleanSupplier works) {
        boolean worked;
        try {
            worked = works.getAsBoolean();
        } catch (SetupException | Failed e) {
            throw e;
        } catch (RuntimeException e) {
            throw new Failed(name, e);
        }
        if (!worked) {
            throw new Failed(name);
        }
    }

    /** Removes what a failed step may have written, as far as the store lets it. */
    public static void cleanUpAfter(RuntimeException failure, Runnable cleanUp) {
        try {
            cleanUp.run();
        } catch (RuntimeException alsoFailed) {
            failure.addSuppressed(alsoFailed);
        }
    }

    /** Returns the claim on a token that has the id of this key. */
    public static Claim asToken(Claim key) {
        return new Claim(key.id(), key.owner(), key.content(), key.caller(), true, false, key.times(), key.label());
    }

    /** Returns a claim on a random key. */
    public static Claim newClaim() {
        Digest id = new Digest(RANDOM.nextLong(), RANDOM.nextLong());
        return new Claim(id, RANDOM.nextLong(), Digest.NONE, Digest.NONE, false, false, TIMES, LABEL);
    }
}
