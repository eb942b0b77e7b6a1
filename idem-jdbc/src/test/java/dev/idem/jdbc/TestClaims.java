package dev.idem.jdbc;

import dev.idem.store.Claim;
import dev.idem.store.Digest;
import dev.idem.store.Label;

/** Claims whose times are an hour each, so that none of them ends while a test runs. */
public final class TestClaims {

    public static final long HOUR = 3_600_000;

    private TestClaims() {}

    static Digest id(int record) {
        return new Digest(record, record);
    }

    public static Claim key(int record, long owner) {
        return claim(record, owner, false);
    }

    static Claim token(int record, long owner) {
        return claim(record, owner, true);
    }

    private static Claim claim(int record, long owner, boolean token) {
        Label label = new Label("shop", "pay", "ann", "key-" + record);
        return new Claim(id(record), owner, id(7), id(8), token, false, new Claim.Times(HOUR, HOUR, HOUR), label);
    }
}
