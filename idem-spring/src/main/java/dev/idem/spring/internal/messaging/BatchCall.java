package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_BATCH;
import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.spi.Call;
import dev.idem.spi.Outcome;
import dev.idem.spi.Policy;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.aop.MethodTask;
import dev.idem.spring.internal.messaging.arguments.BatchArguments;
import dev.idem.spring.internal.method.GuardSpec;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/** One delivery to a batch listener, which is given only the new elements. */
final class BatchCall {

    private final GuardSpec spec;
    private final ListenerGuard guard;
    private final ProxyMethodInvocation invocation;
    private final Delivery delivery;
    /** The index of the parameter that has the items. */
    private final int payloads;

    private final List<?> items;
    private final List<Call> calls = new ArrayList<>();

    /** Whether element and message go by the same index. One message may also hold the whole list. */
    private final boolean aligned;

    /** The elements that the listener was last given. */
    private List<Integer> given = List.of();

    BatchCall(GuardSpec spec, ListenerGuard guard, ProxyMethodInvocation invocation, Delivery delivery, int payloads) {
        this.spec = spec;
        this.guard = guard;
        this.invocation = invocation;
        this.delivery = delivery;
        this.payloads = payloads;
        this.items = new ArrayList<>((Collection<?>) requireNonNull(invocation.getArguments()[payloads]));
        this.aligned = delivery.batchSize() == items.size();
        if (!aligned && delivery.batchSize() >= 0 && guard.needsMessages()) {
            throw delivery.refuse(spec.guarded()
                    .refuse(
                            LISTENER_BATCH,
                            "its List has another size than the container's batch, so Idem"
                                    + " cannot match message ids and headers to the elements.",
                            "Write its key over #item alone."));
        }
    }

    @Nullable
    Object run() throws Throwable {
        for (int i = 0; i < items.size(); i++) {
            Call call;
            try {
                call = guard.call(invocation, delivery, aligned ? i : 0, items.get(i));
            } catch (IdemException.KeyMissing | IdemException.TenantUnknown e) {
                // The failure names this message, so that the error handler gives up no other.
                throw aligned && delivery.namesFailures() ? rerunEarlierThenFailAt(i, e) : e;
            }
            calls.add(call != null ? call : guard.unkeyed(delivery));
        }
        Object result;
        try {
            result = runNew(calls);
        } catch (Throwable failure) {
            int failed = failedAt(failure);
            throw failed < 0 ? failure : rerunEarlierThenFailAt(failed, failure);
        }
        Set<Integer> handled = Set.copyOf(given);
        if (handled.size() < items.size() || items.isEmpty()) {
            List<Integer> skipped = aligned
                    ? IntStream.range(0, items.size())
                            .filter(i -> !handled.contains(i))
                            .boxed()
                            .toList()
                    : given.isEmpty() ? List.of(0) : List.of();
            delivery.skip(spec.guarded(), skipped, given.isEmpty());
        }
        return result;
    }

    /**
     * The error handler will commit the offsets before the message that is named. A rollback has undone those, so they
     * run again first; any that took effect are skipped as duplicates.
     */
    private Throwable rerunEarlierThenFailAt(int index, Throwable failure) throws Throwable {
        try {
            delivery.dropAcknowledgments();
            runNew(calls.subList(0, index));
            return delivery.failureAt(index, failure);
        } catch (Throwable earlier) {
            int failed = failedAt(earlier);
            return failed < 0 || failed >= index ? earlier : rerunEarlierThenFailAt(failed, earlier);
        } finally {
            delivery.dropAcknowledgments();
        }
    }

    /** Runs the listener for those of the calls whose keys are new. */
    private @Nullable Object runNew(List<Call> some) throws Throwable {
        if (some.isEmpty()) {
            return null;
        }
        List<Call> batch = List.copyOf(some);
        return MethodCall.guard(spec, invocation, batch.get(0), guard.innerCaller(batch), method -> {
            Outcome outcome = method.runInScope(batch, new NewElements(method, batch.get(0)));
            if (outcome instanceof Outcome.Refused refused) {
                delivery.blockedAt = aligned ? refused.index() : 0;
            }
            return outcome.<Throwable>get();
        });
    }

    private int failedAt(Throwable failure) {
        return aligned ? delivery.failedAt(failure, given) : -1;
    }

    private final class NewElements extends MethodTask {

        private final MethodCall method;

        NewElements(MethodCall method, Call first) {
            super(method, first, null);
            this.method = method;
        }

        @Override
        public Mode mode() {
            return Mode.BATCH;
        }

        @Override
        public @Nullable Object work(List<Integer> newCalls) throws Throwable {
            given = newCalls;
            return delivery.runMethod(spec.guarded(), method, argumentsFor(newCalls), aligned ? newCalls : List.of(0));
        }

        @Override
        public Optional<?> recover(int index) throws Throwable {
            return method.recover(argumentsFor(List.of(index)));
        }

        @Override
        public Policy.Rule ruleFor(@Nullable Object result) {
            return spec.ruleFor(result, argumentsFor(given));
        }

        @Override
        public boolean leftUnhandled(int index) {
            return delivery.sentBack.get(aligned ? index : 0);
        }

        @Override
        public int indexOfFailure(Throwable failure) {
            return failedAt(failure);
        }

        private @Nullable Object[] argumentsFor(List<Integer> indexes) {
            @Nullable Object[] whole = method.arguments().clone();
            whole[payloads] = new ArrayList<>((Collection<?>) requireNonNull(whole[payloads]));
            BatchArguments part = new BatchArguments(items.size(), indexes);
            // If one message holds the whole list, an array or a map among its headers is that message's own value.
            boolean oneMessage = !aligned && !delivery.isDirectCall();
            return Stream.of(whole).map(oneMessage ? part::cutList : part::cut).toArray();
        }
    }
}
