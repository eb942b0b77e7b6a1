package dev.idem.internal.attempt;

import static dev.idem.spi.transaction.TransactionOutcome.COMMITTED;
import static dev.idem.spi.transaction.TransactionOutcome.NONE;
import static dev.idem.spi.transaction.TransactionOutcome.ROLLED_BACK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.internal.attempt.TryFacts.Progress;
import dev.idem.internal.claim.Verdict;
import dev.idem.spi.Policy;
import dev.idem.spi.transaction.TransactionOutcome;
import java.util.List;
import java.util.Set;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class VerdictTest {

    private static final List<String> TRAITS = List.of("4xx", "own", "unseen", "client", "recover", "transactions");

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            # progress  | rule                  | enclosing   | inner       | traits              | verdict
            NOT_STARTED | NONE                  | NONE        | NONE        | -                   | FREE
            UNFINISHED  | NONE                  | NONE        | NONE        | -                   | DOUBT
            UNFINISHED  | NONE                  | NONE        | NONE        | transactions        | DOUBT

            # The work returned.
            RETURNED    | NONE                  | NONE        | NONE        | -                   | KEEP
            RETURNED    | NONE                  | NONE        | ROLLED_BACK | transactions        | KEEP
            RETURNED    | NONE                  | COMMITTED   | NONE        | own                 | KEEP
            RETURNED    | NONE                  | ROLLED_BACK | NONE        | -                   | FREE
            RETURNED    | NONE                  | ROLLED_BACK | COMMITTED   | -                   | DOUBT
            RETURNED    | NONE                  | ROLLED_BACK | NONE        | unseen              | DOUBT
            RETURNED    | NONE                  | UNKNOWN     | NONE        | own                 | DOUBT

            # It threw in a transaction.
            THREW       | NONE                  | ROLLED_BACK | NONE        | own                 | FREE
            THREW       | NONE                  | ROLLED_BACK | NONE        | own client recover  | FREE
            THREW       | NONE                  | ROLLED_BACK | COMMITTED   | own                 | FREE
            THREW       | NONE                  | ROLLED_BACK | COMMITTED   | own transactions    | DOUBT
            THREW       | NONE                  | ROLLED_BACK | NONE        | own unseen          | DOUBT
            THREW       | NONE                  | COMMITTED   | NONE        | own                 | DOUBT
            THREW       | NONE                  | COMMITTED   | NONE        | own client          | KEEP
            THREW       | NONE                  | UNKNOWN     | NONE        | own client          | DOUBT

            # It threw in none.
            THREW       | NONE                  | NONE        | NONE        | -                   | DOUBT
            THREW       | NONE                  | NONE        | NONE        | 4xx                 | FREE
            THREW       | NONE                  | NONE        | NONE        | client              | KEEP
            THREW       | NONE                  | NONE        | NONE        | client 4xx          | KEEP
            THREW       | NONE                  | NONE        | NONE        | client recover      | DOUBT
            THREW       | NONE                  | NONE        | NONE        | client recover 4xx  | KEEP
            THREW       | NONE                  | NONE        | ROLLED_BACK | -                   | DOUBT
            THREW       | NONE                  | NONE        | ROLLED_BACK | client              | KEEP
            THREW       | NONE                  | NONE        | ROLLED_BACK | client 4xx          | FREE
            THREW       | NONE                  | NONE        | COMMITTED   | 4xx                 | DOUBT
            THREW       | NONE                  | NONE        | COMMITTED   | client recover      | DOUBT
            THREW       | NONE                  | NONE        | UNKNOWN     | client 4xx          | DOUBT

            # Its effects are all in transactions.
            THREW       | NONE                  | NONE        | NONE        | transactions        | FREE
            THREW       | NONE                  | NONE        | ROLLED_BACK | transactions client | FREE
            THREW       | NONE                  | NONE        | COMMITTED   | transactions        | DOUBT
            THREW       | NONE                  | NONE        | UNKNOWN     | transactions        | DOUBT
            THREW       | NONE                  | NONE        | NONE        | transactions unseen | DOUBT

            # The application has a rule for the exception or result.
            THREW       | KEEP                  | ROLLED_BACK | NONE        | own                 | KEEP
            THREW       | FREE                  | NONE        | COMMITTED   | -                   | FREE
            RETURNED    | FREE                  | COMMITTED   | NONE        | own                 | FREE
            THREW       | FREE_UNLESS_COMMITTED | NONE        | ROLLED_BACK | client              | FREE
            THREW       | FREE_UNLESS_COMMITTED | NONE        | COMMITTED   | client              | KEEP
            THREW       | FREE_UNLESS_COMMITTED | NONE        | UNKNOWN     | -                   | DOUBT
            RETURNED    | FREE_UNLESS_COMMITTED | NONE        | NONE        | -                   | FREE
            RETURNED    | FREE_UNLESS_COMMITTED | NONE        | COMMITTED   | -                   | KEEP
            """)
    void theVerdictIsAsTheTableSays(
            Progress progress,
            Policy.Rule rule,
            TransactionOutcome enclosing,
            TransactionOutcome inner,
            String traits,
            Verdict verdict) {
        Set<String> named = traits.equals("-") ? Set.of() : Set.of(traits.split(" ", -1));
        assertThat(TRAITS).containsAll(named);

        assertThat(verdictOn(facts(progress, rule, enclosing, inner, named))).isEqualTo(verdict);
    }

    @Provide
    Arbitrary<TryFacts> anyFacts() {
        return Combinators.combine(
                        Arbitraries.of(Progress.class),
                        Arbitraries.of(Policy.Rule.class),
                        Arbitraries.of(TransactionOutcome.class),
                        Arbitraries.of(TransactionOutcome.class),
                        Arbitraries.subsetOf(TRAITS))
                .as(VerdictTest::facts)
                .filter(facts -> !facts.ownTransaction() || facts.enclosing() != NONE);
    }

    @Property(seed = "12", tries = 10_000)
    void onlyProofFreesAKey(@ForAll("anyFacts") TryFacts facts) {
        boolean committed =
                facts.enclosing().mayHaveCommitted() || facts.inner().mayHaveCommitted();
        boolean undone = facts.enclosing() == ROLLED_BACK
                && !facts.unseenWork()
                && (!committed || (facts.ownTransaction() && !facts.effectsInTransactions()));
        boolean commitOnTheSide = facts.ownTransaction() && !facts.enclosing().mayHaveCommitted();
        boolean blamesRequest = facts.callerError() && (!committed || commitOnTheSide);
        boolean nothingCommitted = facts.effectsInTransactions() && !committed && !facts.unseenWork();
        boolean proof = facts.progress() == Progress.NOT_STARTED
                || facts.rule() == Policy.Rule.FREE
                || (facts.rule() == Policy.Rule.FREE_UNLESS_COMMITTED && !committed)
                || undone
                || (facts.progress() == Progress.THREW && (blamesRequest || nothingCommitted));

        assertThat(verdictOn(facts)).matches(verdict -> proof || verdict != Verdict.FREE);
    }

    @Property(seed = "12", tries = 10_000)
    void aSuccessIsKeptExactlyIfItStands(@ForAll("anyFacts") TryFacts any) {
        TryFacts success = changed(any, Progress.RETURNED, Policy.Rule.NONE, any.inner());

        assertThat(verdictOn(success) == Verdict.KEEP)
                .isEqualTo(any.enclosing() == NONE || any.enclosing() == COMMITTED);
    }

    @Property(seed = "12", tries = 10_000)
    void oneMoreCommitNeverFreesAKey(@ForAll("anyFacts") TryFacts facts) {
        TryFacts withCommit =
                changed(facts, facts.progress(), facts.rule(), facts.inner().and(COMMITTED));

        assertThat(verdictOn(withCommit))
                .matches(verdict -> verdict != Verdict.FREE || verdictOn(facts) == Verdict.FREE);
    }

    private static TryFacts facts(
            Progress progress,
            Policy.Rule rule,
            TransactionOutcome enclosing,
            TransactionOutcome inner,
            Set<String> traits) {
        return new TryFacts(
                progress,
                rule,
                traits.contains("4xx"),
                enclosing,
                traits.contains("own"),
                inner,
                traits.contains("unseen"),
                traits.contains("client"),
                traits.contains("recover"),
                traits.contains("transactions"));
    }

    private static TryFacts changed(TryFacts facts, Progress progress, Policy.Rule rule, TransactionOutcome inner) {
        return new TryFacts(
                progress,
                rule,
                facts.callerError(),
                facts.enclosing(),
                facts.ownTransaction(),
                inner,
                facts.unseenWork(),
                facts.clientKey(),
                facts.recovers(),
                facts.effectsInTransactions());
    }

    private static Verdict verdictOn(TryFacts facts) {
        return facts.verdict();
    }
}
