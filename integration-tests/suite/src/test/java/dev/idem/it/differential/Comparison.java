package dev.idem.it.differential;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.differential.app.Ending;
import dev.idem.it.differential.app.FlushEvents;
import dev.idem.it.differential.app.Line;
import dev.idem.it.differential.app.OpenSession;
import dev.idem.it.differential.app.Work;
import dev.idem.it.differential.neighbours.Envelope;
import dev.idem.it.differential.neighbours.OrderedAspects;
import dev.idem.it.differential.neighbours.Resilience4j;
import dev.idem.it.differential.neighbours.Responses;
import dev.idem.it.differential.neighbours.Trait;
import dev.idem.it.rig.Backend;
import java.util.List;

/** The rules of the suite: what one scenario must show with Idem, given what it showed without. */
record Comparison(String name, Scenario scenario, Backend store, Observation.Pair without, Observation.Pair with) {

    void check() {
        if (retriesMustStop()) {
            requireOneTry();
        } else {
            requireSame("The first call differs.", without.first(), with.first());
        }
        if (repeatMustRun() || (repeatMayRun() && with.repeat().has(Work.STARTS))) {
            requireSame(
                    "The first call left nothing, so the repeat must run as usual.", without.repeat(), with.repeat());
        } else {
            requireNoSecondRun();
            requireReplayOfSuccess();
        }
    }

    /**
     * Idem stops retry advice in two cases. After the commit of the method's own transaction, a retry would double its
     * rows. In a caller's transaction that PostgreSQL has given up, no claim can be written.
     */
    private boolean retriesMustStop() {
        Subject subject = scenario.subject();
        if (without.first().count(Work.STARTS) < 2
                || subject.has(Trait.NO_TRANSACTION)
                || subject.has(Trait.EFFECTS_IN_TRANSACTIONS)) {
            return false;
        }
        return scenario.hasOuterTransaction()
                ? scenario.ending() == Ending.VIOLATES_CONSTRAINT && store == Backend.POSTGRESQL
                : scenario.ending() == Ending.THROWS_AFTER_COMMIT;
    }

    private void requireOneTry() {
        Observation first = with.first();
        assertThat(first.count(Work.STARTS)).as("%s: tries", name).isOne();
        assertThat(first.response().status())
                .as("%s: status", name)
                .isEqualTo(without.first().response().status());
        assertThat(first.rows())
                .as("%s: rows", name)
                .isEqualTo(without.first().rows().stream()
                        .filter(row -> !row.contains("/try 2"))
                        .toList());
    }

    private boolean repeatMustRun() {
        return repeatMayRun() && !commitFailsUnseen();
    }

    private boolean repeatMayRun() {
        Subject subject = scenario.subject();
        if (subject.has(Trait.NO_KEY)) {
            return true;
        }
        if (firstCallTookEffect()) {
            return false;
        }
        if (scenario.hasOuterTransaction()) {
            return true;
        }
        if (subject.has(Trait.NO_TRANSACTION)) {
            return scenario.ending() == Ending.DECLINES;
        }
        // A method that is in no transaction and returns has succeeded, whatever became of those further in.
        return !subject.has(Trait.EFFECTS_IN_TRANSACTIONS)
                || without.first().response().status() >= 400;
    }

    /**
     * Idem never sees the exception of a commit outside it, and so cannot tell a refusal from a lost answer. Unless its
     * record was in that transaction, the key may stay in doubt.
     */
    private boolean commitFailsUnseen() {
        boolean recordIsInTransaction = store.isDatabase() && !scenario.entry().hasDsTransaction();
        return scenario.hasOuterTransaction()
                && scenario.ending().violatesDeferredConstraint()
                && !recordIsInTransaction;
    }

    private boolean firstCallTookEffect() {
        return without.first().rows().stream().anyMatch(row -> row.endsWith(Line.ORDERED));
    }

    private void requireSame(String rule, Observation withoutIdem, Observation withIdem) {
        // Idem holds back the headers that a handler sets itself, and sends none of them if the commit then fails.
        boolean headersAreDropped = withoutIdem.response().status() >= 400 && withoutIdem.has(Responses.HAS_WRITTEN);
        Observation expected = headersAreDropped ? withoutIdem.withoutHeaders() : withoutIdem;
        Observation actual = headersAreDropped ? withIdem.withoutHeaders() : withIdem;
        boolean same = scenario.subject().has(Trait.PLAIN_HANDLER)
                ? expected.without(Envelope.RENDERED).equals(actual.without(Envelope.RENDERED))
                : expected.equals(actual);
        if (!same) {
            throw new AssertionError("%s: %s%nWithout Idem:%n%sWith Idem:%n%s"
                    .formatted(name, rule, expected.describeBeside(actual), actual.describeBeside(expected)));
        }
    }

    private void requireNoSecondRun() {
        Observation repeat = with.repeat();
        requireOfRepeat("The repeat ran the work.", !repeat.has(Work.STARTS));
        requireOfRepeat("The repeat ran advice that is part of the work.", !repeat.has(OrderedAspects.UNORDERED));
        requireOfRepeat("The repeat changed the rows.", orderRows(repeat).equals(orderRows(with.first())));
        // A transaction that begins outside Idem flushes or clears the session as it ends, whatever Idem does.
        if (!scenario.hasOuterTransaction()) {
            requireOfRepeat("The repeat flushed the session.", !repeat.has(FlushEvents.FLUSH));
            requireOfRepeat(
                    "The repeat cleared the session.",
                    repeat.events().stream().noneMatch(event -> event.contains(OpenSession.VISIT_DETACHED)));
        }
    }

    private void requireReplayOfSuccess() {
        Observation.Response first = with.first().response();
        Observation.Response repeat = with.repeat().response();
        // A fallback can turn a failure after the commit into a 200, which is not the work's result.
        boolean fellBack = with.first().has(Resilience4j.FALLBACK);
        if (firstCallTookEffect() && first.status() < 400 && !fellBack) {
            requireOfRepeat(
                    "The repeat did not get the first result.",
                    repeat.status() == first.status() && repeat.body().equals(first.body()));
            requireOfRepeat("A fallback answered the repeat.", !with.repeat().has(Resilience4j.FALLBACK));
        }
    }

    private static List<String> orderRows(Observation observation) {
        return observation.rows().stream()
                .filter(row -> !row.startsWith(OpenSession.VISIT))
                .toList();
    }

    private void requireOfRepeat(String complaint, boolean holds) {
        if (!holds) {
            throw new AssertionError("%s: %s%nThe first call, with Idem:%n%sThe repeat:%n%s"
                    .formatted(
                            name,
                            complaint,
                            with.first().describeBeside(with.repeat()),
                            with.repeat().describeBeside(with.first())));
        }
    }
}
