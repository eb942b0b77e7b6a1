package dev.idem;

import dev.idem.internal.Admin;
import dev.idem.internal.DefaultEngine;
import dev.idem.internal.claim.StoredIds;
import dev.idem.internal.runtime.EngineExecutors;
import dev.idem.internal.runtime.Settings;
import dev.idem.rig.ManualClock;
import dev.idem.rig.ManualTransactions;
import dev.idem.spi.Call;
import dev.idem.spi.Framework;
import dev.idem.spi.Observer;
import dev.idem.store.Claim;
import java.time.Duration;
import java.util.List;

/** An engine with no background threads, whose clock and transactions a test moves by hand. */
public final class TestEngine {
    public final ManualClock clock;
    public final ManualTransactions transactions = new ManualTransactions();
    public final DefaultEngine engine;
    public final Idem idem;
    public final Admin admin;
    public final Settings settings;

    public TestEngine(Idem.Builder builder, ManualClock clock, Observer... observers) {
        this.clock = clock;
        this.settings = builder.settings();
        this.engine = DefaultEngine.start(settings, new EngineExecutors(), clock)
                .within(new Framework(transactions, List.of(observers), false));
        this.idem = new Idem(engine);
        this.admin = engine.admin();
    }

    /** Returns the claim that another worker would make for the call. */
    public Claim claimOf(Call call) {
        Claim claim = StoredIds.claimOf(call, settings);
        return claim.by(7, claim.times());
    }

    /** Returns what a repeat of the operation {@code pay} gets: its own result, the stored one, or the code of a refusal. */
    public String repeat(String key) {
        try {
            return idem.guard("pay", key).waitFor(Duration.ZERO).call(String.class, () -> "ran again");
        } catch (IdemException refusal) {
            return refusal.code();
        }
    }
}
