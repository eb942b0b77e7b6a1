package dev.idem.boot;

import dev.idem.Caller;
import dev.idem.internal.Admin;
import dev.idem.spi.content.Digester;
import dev.idem.store.Digest;
import dev.idem.store.Found;
import dev.idem.store.Label;
import dev.idem.store.Store;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.nio.ByteBuffer;
import java.security.Principal;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.annotation.DeleteOperation;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.util.function.SingletonSupplier;

/** The operator's view. It shows no stored result and no token. */
@Endpoint(id = "idem", defaultAccess = Access.READ_ONLY)
final class IdemEndpoint {
    private static final Logger LOG = System.getLogger(IdemEndpoint.class.getName());
    private static final int LISTED = 1000;
    private static final String NOT_FOUND =
            "The operation must be written as the listing has it. A client's key is found"
                    + " only with its caller, and any key only with its tenant.";

    private final Admin admin;
    private final Supplier<List<GuaranteeReport.Operation>> operations;

    IdemEndpoint(Admin admin, Supplier<List<GuaranteeReport.Operation>> operations) {
        this.admin = admin;
        this.operations = SingletonSupplier.of(operations);
    }

    record Doubt(
            String id,
            String operation,
            String key,
            String caller,
            String since,
            @Nullable String derivedKey,
            String place) {
        static Doubt of(Store.Doubt doubt, @Nullable String derivedKey, String place) {
            String id = doubt.claim().id().toString();
            Label label = doubt.claim().label();
            return new Doubt(
                    id,
                    label.operation(),
                    label.key(),
                    label.caller(),
                    doubt.since().toString(),
                    derivedKey,
                    place);
        }
    }

    record LongRunning(String id, String kind, String operation, String key, String caller, String since) {}

    record RecordView(
            String id,
            String keyedBy,
            String state,
            int resultSize,
            @Nullable String derivedKey,
            String place) {}

    /**
     * Lists the operations, the keys in doubt and long-running work, or looks one key up. Boot 3 knows only Spring's
     * own Nullable.
     */
    @ReadOperation
    public Object read(
            @org.springframework.lang.Nullable String operation,
            @org.springframework.lang.Nullable String key,
            @org.springframework.lang.Nullable String caller,
            @org.springframework.lang.Nullable String tenant,
            @org.springframework.lang.Nullable String step) {
        Function<Digest, @Nullable String> derived = id -> step == null ? null : Digester.derivedKey(id, step);
        if (operation == null && key == null) {
            List<Doubt> doubts = admin.keysInDoubt(LISTED).stream()
                    .map(found -> Doubt.of(
                            found.doubt(), derived.apply(found.doubt().claim().id()), found.place()))
                    .toList();
            return body(Map.of("keysInDoubt", doubts, "longRunning", longRunning(), "operations", operations.get()));
        }
        if (operation == null || key == null) {
            return invalid("Give both operation and key");
        }
        List<RecordView> records = admin.find(operation, key, new Caller(caller, tenant)).stream()
                .map(found -> new RecordView(
                        found.id().toString(),
                        GuaranteeReport.word(found.kind()),
                        GuaranteeReport.word(Objects.requireNonNullElse(found.state(), Found.State.RUNNING)),
                        found.resultSize(),
                        derived.apply(found.id()),
                        found.place()))
                .toList();
        return body(records.isEmpty() ? Map.of("records", records, "hint", NOT_FOUND) : Map.of("records", records));
    }

    /** Says what became of a key in doubt, or ends the renewals of work that this instance still runs. */
    @WriteOperation
    public Object settle(
            SecurityContext operator,
            @Selector String id,
            @org.springframework.lang.Nullable String outcome,
            @org.springframework.lang.Nullable String place) {
        String word = String.valueOf(outcome).strip().toLowerCase(Locale.ROOT).replace('_', '-');
        if (word.equals("abandoned")) {
            return change(operator, "abandon", id, "", admin.leases()::expire);
        }
        if (!word.equals("done") && !word.equals("not-done")) {
            return invalid("The outcome must be done or not-done, or abandoned for work that is still running");
        }
        return changeInPlace(
                operator,
                "settle",
                id,
                " as " + word,
                place,
                (record, where) -> settle(record, where, word.equals("done")));
    }

    /** Removes a record that is done or in doubt, so that its next repeat runs. */
    @DeleteOperation
    public Object forget(
            SecurityContext operator, @Selector String id, @org.springframework.lang.Nullable String place) {
        return changeInPlace(
                operator,
                "forget",
                id,
                "",
                place,
                (record, where) -> admin.forget(record, where) || settle(record, where, false));
    }

    private List<LongRunning> longRunning() {
        return admin.leases().longRunning().stream()
                .limit(LISTED)
                .map(work -> new LongRunning(
                        work.id().toString(),
                        work.lock() ? "lock" : "key",
                        work.label().operation(),
                        work.label().key(),
                        work.label().caller(),
                        work.since().toString()))
                .toList();
    }

    /** A token's store has no name if it is not that of the keys. */
    private boolean settle(Digest id, String place, boolean done) {
        return admin.findInDoubt(id).stream()
                .filter(found -> place.isEmpty() || found.place().equals(place))
                .anyMatch(found -> admin.settle(found, done));
    }

    /** Two routed databases may each have the key, and the operator's word is about one of them. */
    private Object changeInPlace(
            SecurityContext operator,
            String verb,
            String id,
            String how,
            @Nullable String place,
            BiPredicate<Digest, String> write) {
        List<String> places = place != null ? List.of(place) : isId(id) ? admin.placesWith(parse(id)) : List.of();
        if (places.size() > 1) {
            return invalid("Give a place, since each of these has a record with that id: " + places);
        }
        String where = places.isEmpty() ? "" : places.get(0);
        return change(
                operator,
                verb,
                id,
                (where.isEmpty() ? "" : " in " + Label.readable(where)) + how,
                record -> write.test(record, where));
    }

    private static boolean isId(String text) {
        return text.matches("\\p{XDigit}{32}");
    }

    private static Digest parse(String id) {
        return Digest.read(ByteBuffer.wrap(HexFormat.of().parseHex(id)));
    }

    private static Object change(
            SecurityContext operator, String verb, String id, String how, Predicate<Digest> write) {
        if (!isId(id)) {
            return invalid("An id is 32 hex digits, as this endpoint shows it");
        }
        Digest record = parse(id);
        boolean changed = write.test(record);
        Principal principal = operator.getPrincipal();
        String who = principal == null
                ? "An unauthenticated operator"
                : "The operator '" + Label.readable(principal.getName()) + "'";
        LOG.log(
                Level.WARNING,
                () -> who + " asked to " + verb + " the record " + record + how
                        + (changed ? ": done" : ": nothing changed"));
        return body(Map.of("changed", changed));
    }

    /** Such a body is written by the actuator's own mapper, whatever the application's is set to. */
    private static Map<String, Object> body(Map<String, Object> members) {
        return OperationResponseBody.of(new TreeMap<>(members));
    }

    /** Not an exception, whose reason Boot leaves out of its response. */
    private static Object invalid(String reason) {
        return new WebEndpointResponse<>(body(Map.of("error", reason)), WebEndpointResponse.STATUS_BAD_REQUEST);
    }
}
