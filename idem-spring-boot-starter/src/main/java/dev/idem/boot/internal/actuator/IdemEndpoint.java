package dev.idem.boot.internal.actuator;

import dev.idem.Caller;
import dev.idem.internal.DefaultEngine;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.annotation.DeleteOperation;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.lang.Nullable;

/**
 * Hands an operator's requests to {@link Listings} and {@link Changes}. The optional parameters have Spring's own Nullable,
 * since Boot 3 knows no other.
 */
@Endpoint(id = "idem", defaultAccess = Access.READ_ONLY)
public final class IdemEndpoint {
    private static final String OUTCOMES =
            "The outcome must be done or not-done, or abandoned for work that is still running."
                    + " An unfinished operation can also be resumed, step-done or step-not-done, and an entry of the outbox retried"
                    + " or discarded";

    private final DefaultEngine engine;
    private final GuaranteeReport report;
    private final Listings listings;

    public IdemEndpoint(DefaultEngine engine, GuaranteeReport report) {
        this.engine = engine;
        this.report = report;
        this.listings = new Listings(engine.admin(), engine.backlog(), report);
    }

    /** Lists everything, or looks one key up. */
    @ReadOperation
    public Object read(
            @Nullable String operation,
            @Nullable String key,
            @Nullable String caller,
            @Nullable String tenant,
            @Nullable String step) {
        return answer(() -> {
            if (operation == null && key == null) {
                return listings.all(step);
            }
            if (operation == null || key == null) {
                throw new BadRequest("Give both operation and key");
            }
            return listings.lookUp(operation, key, new Caller(caller, tenant), step);
        });
    }

    /** Says what is to become of a key, of an unfinished operation or of an entry of the outbox. */
    @WriteOperation
    public Object settle(
            SecurityContext operator,
            @Selector String id,
            @Nullable String outcome,
            @Nullable String place,
            @Nullable String step,
            @Nullable String result) {
        return answer(() -> {
            String word = normalized(outcome);
            // To ignore either would do something else than the operator meant, such as ending a whole operation.
            if (step != null && !word.startsWith("step-")) {
                throw new BadRequest("A step goes only with the outcome step-done or step-not-done");
            }
            if (result != null && !word.equals("done") && !word.equals("step-done")) {
                throw new BadRequest("A result goes only with the outcome done or step-done");
            }
            Changes changes = new Changes(engine, report, operator, place);
            return switch (word) {
                case "done" -> result == null ? changes.settle(id, true) : changes.settleWithResult(id, result);
                case "not-done" -> changes.settle(id, false);
                case "abandoned" -> changes.abandon(id);
                case "resumed" -> changes.resume(id);
                case "step-done" -> changes.settleStep(id, required("step", step), required("result", result));
                case "step-not-done" -> changes.settleStep(id, required("step", step), null);
                case "retried" -> changes.retry(id);
                case "discarded" -> changes.discard(id);
                default -> throw new BadRequest(OUTCOMES);
            };
        });
    }

    /** Retries all the parked entries of one name. That is in the body, since it may hold characters that a path cannot. */
    @WriteOperation
    public Object retryParked(
            SecurityContext operator, @Nullable String outbox, @Nullable String outcome, @Nullable String place) {
        return answer(() -> {
            if (outbox == null || !normalized(outcome).equals("retried") || place != null) {
                throw new BadRequest(
                        "Put an id into the path. Without one, give only the name of an outbox and the outcome retried");
            }
            return new Changes(engine, report, operator, null).retryParked(outbox);
        });
    }

    /** Removes a record that is done or in doubt, so that its next repeat runs. */
    @DeleteOperation
    public Object forget(SecurityContext operator, @Selector String id, @Nullable String place) {
        return answer(() -> new Changes(engine, report, operator, place).forget(id));
    }

    private static String normalized(@Nullable String outcome) {
        return String.valueOf(outcome).strip().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    private static String required(String name, @Nullable String value) {
        if (value == null) {
            throw new BadRequest("This outcome needs a " + name);
        }
        return value;
    }

    /** A bad request is answered here, since Boot would leave an exception's reason out of its response. */
    private static Object answer(Supplier<Map<String, Object>> members) {
        try {
            return body(members.get());
        } catch (BadRequest e) {
            return new WebEndpointResponse<>(
                    body(Map.of("error", String.valueOf(e.getMessage()))), WebEndpointResponse.STATUS_BAD_REQUEST);
        }
    }

    /** Such a body is written by the actuator's own mapper, whatever the application's is set to. */
    private static Map<String, Object> body(Map<String, Object> members) {
        return OperationResponseBody.of(new TreeMap<>(members));
    }
}
