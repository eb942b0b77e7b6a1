package dev.idem.boot.internal.actuator;

import static dev.idem.internal.support.EnumNames.kebabCase;

import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spi.Policy;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.GuardedMethods;
import dev.idem.spring.internal.background.BackgroundMethods;
import dev.idem.spring.internal.http.GuardedHandlers.Routes;
import dev.idem.spring.internal.http.HandlerRules;
import dev.idem.spring.internal.http.ServiceKeys;
import dev.idem.spring.internal.jobs.JobAdapter;
import dev.idem.spring.internal.messaging.ListenerAdapter;
import dev.idem.spring.internal.method.AsyncReturnKind;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.tx.DeclaredTransaction;
import dev.idem.store.RoutingStore;
import dev.idem.store.Store;
import dev.idem.store.TransactionalStore;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Says what each outbox handler promises, and the same of each guarded operation for each kind of key that it takes. */
public record GuaranteeReport(
        Engine engine,
        GuardedMethods methods,
        BackgroundMethods background,
        ListenerAdapter listeners,
        Supplier<Routes> routes,
        Function<Store, String> storeNames) {

    /** {@code resultStored} says whether a crash just after the commit can cost a repeat its replay. */
    public record Operation(
            String operation,
            String method,
            String keyedBy,
            String store,
            String promise,
            String because,
            String resultStored,
            @Nullable String resumeWithin) {}

    public record Handler(String name, String method, String promise, String because) {}

    private record Guarded(GuardSpec spec, String name, Call.Kind kind) {}

    List<Operation> operations() {
        return guarded()
                .map(each -> describe(each.spec, each.name, each.kind))
                .sorted(Comparator.comparing(Operation::operation))
                .toList();
    }

    List<Handler> handlers() {
        return background.handlers().stream()
                .map(this::describe)
                .sorted(Comparator.comparing(Handler::name))
                .toList();
    }

    /** Returns the method of an operation, unless it is guarded in code, or only by other instances. */
    Optional<GuardSpec> methodOf(String operation) {
        return guarded()
                .filter(each -> each.name.equals(operation))
                .map(Guarded::spec)
                .findFirst();
    }

    private Stream<Guarded> guarded() {
        Stream<Guarded> handlers = routes.get().all().flatMap(route -> {
            HandlerRules rules = route.rules();
            String name = rules.operation(route.method(), route.pattern());
            return Stream.of(
                            rules.takesTokens() ? Call.Kind.TOKEN : null,
                            rules.takesKeys() ? Call.Kind.CLIENT_KEY : null,
                            ownKind(rules.spec()))
                    .filter(Objects::nonNull)
                    .map(kind -> new Guarded(rules.spec(), name, kind));
        });
        Stream<Guarded> others = methods.all().stream()
                .filter(spec -> !spec.guarded().isRequestHandler())
                .flatMap(spec -> kindsOfService(spec).stream().map(kind -> new Guarded(spec, nameOf(spec), kind)));
        return Stream.concat(handlers, others);
    }

    private String nameOf(GuardSpec spec) {
        String suffix = listeners.isListener(spec.guarded()) ? " <group or queue>" : "";
        return Objects.requireNonNullElse(spec.name(), spec.guarded().signature() + suffix);
    }

    private static Call.@Nullable Kind ownKind(GuardSpec spec) {
        if (JobAdapter.runsOncePerTick(spec.guarded())) {
            return Call.Kind.TICK;
        }
        if (!spec.annotation().key().isBlank()) {
            return Call.Kind.BUSINESS_KEY;
        }
        return spec.annotation().from() == Idempotent.From.ARGUMENTS ? Call.Kind.ARGUMENTS : null;
    }

    private List<Call.Kind> kindsOfService(GuardSpec spec) {
        List<Call.Kind> ofRequest = ServiceKeys.kindsTakenBy(spec.guarded(), spec.annotation());
        return ofRequest.isEmpty() || listeners.isListener(spec.guarded())
                ? List.of(Objects.requireNonNullElse(ownKind(spec), Call.Kind.MESSAGE))
                : ofRequest;
    }

    private Operation describe(GuardSpec spec, String name, Call.Kind kind) {
        Store store = engine.storeOf(kind);
        if (kind == Call.Kind.TICK) {
            return new Operation(
                    name,
                    spec.guarded().signature(),
                    kebabCase(kind),
                    storeNames.apply(store),
                    "at-most-once",
                    "The tick is claimed before the job starts, and a run that fails is not made again.",
                    "never",
                    null);
        }
        Policy policy = spec.policy();
        boolean routed = store instanceof RoutingStore routing && routing.routes();
        boolean joins = spec.isExactlyOnce(store);
        boolean once = joins && !(routed && kind == Call.Kind.TOKEN);
        return new Operation(
                name,
                spec.guarded().signature(),
                kebabCase(kind),
                storeNames.apply(store),
                promiseOf(policy, once),
                joins ? howItJoins(routed, kind) : whyNot(spec, store) + howItIsResumed(policy),
                once ? whenResultIsStored(spec.guarded()) : "after-the-work",
                policy.resumes() ? policy.resumeWithin().toString() : null);
    }

    private static String promiseOf(Policy policy, boolean exactlyOnce) {
        if (policy.hasSteps()) {
            return "step-by-step";
        }
        if (exactlyOnce) {
            return "exactly-once";
        }
        return policy.inDoubt() == Policy.InDoubt.RERUN ? "at-least-once" : "at-most-once";
    }

    private Handler describe(BackgroundMethods.Handler handler) {
        DeclaredTransaction transaction = handler.transaction();
        boolean once = transaction != null
                && transaction.holdsRecordsOf(engine.background().outboxStore());
        return new Handler(
                handler.name(),
                handler.method().signature(),
                once ? "exactly-once" : "at-least-once",
                once
                        ? "The entry ends with the commit of the handler's transaction."
                        : "The handler has no transaction on the outbox's database, so it runs again after a crash.");
    }

    private static String howItIsResumed(Policy policy) {
        if (!policy.resumes()) {
            return policy.hasSteps() ? " The next repeat resumes it." : "";
        }
        return policy.hasSteps()
                ? " Any instance resumes it."
                : " After a crash, any instance asks its recover method.";
    }

    private static String howItJoins(boolean routes, Call.Kind kind) {
        if (!routes) {
            return "The record commits with the method's transaction.";
        }
        return kind == Call.Kind.TOKEN
                ? "Tokens have one home. The method runs exactly once when its transaction is routed there."
                : "The record commits with the method's transaction, if the route is chosen before that begins.";
    }

    private String whenResultIsStored(GuardedMethod guarded) {
        if (!guarded.isRequestHandler()) {
            return "with-the-rows";
        }
        if (guarded.isHandlerFunction() || !methods.resultIsFinal(guarded)) {
            return "after-the-commit";
        }
        return guarded.alwaysReturnsBody() ? "with-the-rows" : "with-the-rows-unless-a-page";
    }

    private static String whyNot(GuardSpec spec, Store store) {
        if (spec.policy().hasSteps()) {
            return "A finished step never runs again."
                    + (store instanceof TransactionalStore
                            ? " A transaction step runs exactly once."
                            : " The store shares no transaction, so a transaction step is refused.");
        }
        DeclaredTransaction transaction = spec.transaction();
        if (transaction != null && transaction.isReactive()) {
            return "A reactive transaction does not hold the record.";
        }
        if (!(store instanceof TransactionalStore)) {
            return "The store shares no transaction.";
        }
        if (spec.annotation().effects() == Idempotent.Effects.TRANSACTIONS) {
            return "Each commit marks the record. After a crash the method runs again if none of its transactions"
                    + " committed, and its key is in doubt if one did.";
        }
        return spec.asyncKind() != AsyncReturnKind.NONE
                ? "The work goes on after the method's transaction has ended."
                : "The method has no transaction of its own on the store's database. Called in one, it runs exactly once.";
    }
}
