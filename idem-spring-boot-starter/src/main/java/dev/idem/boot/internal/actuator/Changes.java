package dev.idem.boot.internal.actuator;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.idem.IdemException;
import dev.idem.internal.Admin;
import dev.idem.internal.BacklogAdmin;
import dev.idem.internal.DefaultEngine;
import dev.idem.internal.outbox.OutboxAdmin;
import dev.idem.internal.steps.JournalAdmin;
import dev.idem.internal.steps.JournalAdmin.View;
import dev.idem.spi.ValueCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.store.Digest;
import dev.idem.store.Label;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.nio.ByteBuffer;
import java.security.Principal;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.BiPredicate;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.SecurityContext;

/** Makes the change that one request asks for, logs it with its operator, and returns the members of the response. */
final class Changes {
    // Logging set-ups that keep the audit lines know them by this name.
    private static final Logger LOG = System.getLogger("dev.idem.boot.IdemEndpoint");

    private final Admin admin;
    private final BacklogAdmin backlog;
    private final JournalAdmin journals;
    private final ValueCodec values;
    private final GuaranteeReport report;
    private final SecurityContext operator;
    private final @Nullable String givenPlace;

    Changes(DefaultEngine engine, GuaranteeReport report, SecurityContext operator, @Nullable String givenPlace) {
        this.admin = engine.admin();
        this.backlog = engine.backlog();
        this.journals = backlog.journals();
        this.values = engine.values();
        this.report = report;
        this.operator = operator;
        this.givenPlace = givenPlace;
    }

    Map<String, Object> settle(String id, boolean done) {
        return changeRecord(
                "settle",
                id,
                done ? " as done" : " as not-done",
                view -> done ? journals.settle(view, new byte[0]) : journals.settleAsNotDone(view),
                (record, place) -> settleInDoubt(record, place, done));
    }

    Map<String, Object> settleWithResult(String id, String json) {
        byte[] result = stored(json);
        return changeRecord("settle", id, " as done with a result", view -> {
            report.methodOf(view.claim().label().operation()).ifPresent(method -> requireReplayable(method, result));
            return journals.settle(view, result);
        });
    }

    /** The operator names the step, since the operation may have gone on to another since it was listed. */
    Map<String, Object> settleStep(String id, String step, @Nullable String json) {
        byte[] result = json == null ? null : stored(json);
        return changeRecord(
                "settle the step '" + Label.readable(step) + "' of",
                id,
                json == null ? " as not-done" : " as done",
                view -> step.equals(view.openStep()) && journals.settleStep(view, result));
    }

    Map<String, Object> resume(String id) {
        return changeRecord("resume", id, "", journals::resume);
    }

    /**
     * Long-running work is given up without asking the store, which may be why it does not end. Any other try of an unfinished
     * operation is left to run, since to give it up would have the operation resumed, and not ended.
     */
    Map<String, Object> abandon(String id) {
        Digest record = parse(id);
        return admin.leases().longRunning().stream().anyMatch(work -> work.id().equals(record))
                ? Map.of("changed", log("abandon the record " + record, admin.giveUp(record)))
                : changeRecord("abandon", id, "", journals::abandon, (other, place) -> admin.giveUp(other));
    }

    Map<String, Object> forget(String id) {
        return changeRecord(
                "forget",
                id,
                "",
                view -> {
                    if (!view.finishedSteps().isEmpty()) {
                        throw new BadRequest(
                                "It has finished the steps " + view.finishedSteps()
                                        + ", which a repeat would run again if it were forgotten. Resume, settle or abandon it");
                    }
                    return journals.settleAsNotDone(view);
                },
                (record, place) -> admin.forget(record, place) || settleInDoubt(record, place, false));
    }

    Map<String, Object> retry(String id) {
        return changeEntry("retry", id, OutboxAdmin::retry);
    }

    Map<String, Object> discard(String id) {
        return changeEntry("discard", id, OutboxAdmin::discard);
    }

    Map<String, Object> retryParked(String name) {
        long retried = backlog.retryParked(name);
        String request = "retry the " + retried + " parked entries of the outbox '" + Label.readable(name) + "'";
        return Map.of("changed", log(request, retried > 0), "retried", retried);
    }

    private Map<String, Object> changeRecord(String verb, String id, String how, Predicate<View> ofOperation) {
        return changeRecord(verb, id, how, ofOperation, (record, place) -> false);
    }

    /** Changes the record as an unfinished operation if it is one. The response then shows how that was found. */
    private Map<String, Object> changeRecord(
            String verb,
            String id,
            String how,
            Predicate<View> ofOperation,
            BiPredicate<Digest, String> ofOtherRecord) {
        Digest record = parse(id);
        String place = placeOf(record);
        String request = verb + " the record " + record + in(place) + how;
        View view = backlog.findOperation(record, place);
        if (view == null) {
            return Map.of("changed", log(request, ofOtherRecord.test(record, place)));
        }
        try {
            String steps =
                    ", after the steps " + Label.readable(view.finishedSteps().toString());
            return Map.of(
                    "changed", log(request + steps, ofOperation.test(view)), "found", Listings.Unfinished.of(view));
        } catch (IdemException.OutcomeUnknown unreadable) {
            throw new BadRequest("This instance cannot read its steps. Use one that has its release and encryption key,"
                    + " or abandon it");
        }
    }

    private Map<String, Object> changeEntry(String verb, String id, BiPredicate<OutboxAdmin, Digest> write) {
        Digest entry = parse(id);
        boolean changed = backlog.findEntry(entry).stream()
                .filter(found -> givenPlace == null || found.place().equals(givenPlace))
                .anyMatch(found -> write.test(found.admin(), entry));
        return Map.of("changed", log(verb + " the outbox entry " + entry + in(givenPlace), changed));
    }

    /** A token's store has no name if it is not that of the keys. */
    private boolean settleInDoubt(Digest id, String place, boolean done) {
        return admin.findInDoubt(id).stream()
                .filter(found -> place.isEmpty() || found.place().equals(place))
                .anyMatch(found -> admin.settle(found, done));
    }

    /** Two routed databases may each have the key, and the operator's word is about one of them. */
    private String placeOf(Digest id) {
        List<String> places = givenPlace != null ? List.of(givenPlace) : admin.placesWith(id);
        if (places.size() > 1) {
            throw new BadRequest("Give a place, since each of these has a record with that id: " + places);
        }
        return places.isEmpty() ? "" : places.get(0);
    }

    private byte[] stored(String json) {
        byte[] stored = ValueCodec.fromOperator(json);
        if (stored.length > values.maxResultSize()) {
            throw new BadRequest("The result is over the max result size of " + values.maxResultSize() + " bytes");
        }
        if (!Digester.isJson(json.getBytes(UTF_8))) {
            throw new BadRequest(
                    "The result must be a string that holds one JSON value. A text needs quotes of its own,"
                            + " and work with no result takes null");
        }
        return stored;
    }

    /** The operation ends for good, so a result that its repeats cannot read could never be put right. */
    private void requireReplayable(GuardSpec method, byte[] result) {
        if (method.guarded().isRequestHandler()) {
            throw new BadRequest(
                    "The result of a handler is an HTTP response, which cannot be given here. Settle the open step, or leave the result out");
        }
        try {
            values.decodeLasting(result, method.result().getType());
        } catch (IOException e) {
            throw new BadRequest("The result is not a " + method.result() + ": " + e.getMessage());
        }
    }

    private boolean log(String request, boolean changed) {
        Principal principal = operator.getPrincipal();
        String who = principal == null
                ? "An unauthenticated operator"
                : "The operator '" + Label.readable(principal.getName()) + "'";
        LOG.log(Level.WARNING, () -> who + " asked to " + request + (changed ? ": done" : ": nothing changed"));
        return changed;
    }

    private static String in(@Nullable String place) {
        return place == null || place.isEmpty() ? "" : " in " + Label.readable(place);
    }

    private static Digest parse(String id) {
        if (!id.matches("\\p{XDigit}{32}")) {
            throw new BadRequest("An id is 32 hex digits, as this endpoint shows it");
        }
        return Digest.read(ByteBuffer.wrap(HexFormat.of().parseHex(id)));
    }
}
