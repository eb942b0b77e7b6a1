package dev.idem.spring.messaging;

import static java.util.Objects.requireNonNull;

import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Batch;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.engine.Task;
import dev.idem.spring.advice.GuardSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/** One delivery to a batch listener, which is given only the new elements. */
final class BatchCall implements Batch.Elements<Throwable> {

    private final Engine engine;
    private final GuardSpec spec;
    private final ListenerGuard guard;
    private final ProxyMethodInvocation invocation;
    private final Delivery delivery;
    private final List<?> items;
    private final List<Call> calls = new ArrayList<>();

    /** Whether element and message go by the same index. One message may also hold the whole list. */
    private final boolean aligned;

    private List<Integer> given = List.of();
    private boolean unwanted;

    BatchCall(
            Engine engine,
            GuardSpec spec,
            ListenerGuard guard,
            ProxyMethodInvocation invocation,
            Delivery delivery,
            int payloads) {
        this.engine = engine;
        this.spec = spec;
        this.guard = guard;
        this.invocation = invocation;
        this.delivery = delivery;
        this.items = (List<?>) requireNonNull(invocation.getArguments()[payloads]);
        this.aligned = delivery.batchSize() == items.size();
        if (!aligned && delivery.batchSize() >= 0 && guard.needsMessages()) {
            throw spec.site()
                    .refuse("its list does not match its container's batch.", "Write its key over #item alone.");
        }
    }

    @Nullable
    Object run() throws Throwable {
        for (int i = 0; i < items.size(); i++) {
            Call call;
            try {
                call = guard.call(invocation.getArguments(), delivery, aligned ? i : 0, items.get(i));
            } catch (IdemException.KeyMissing e) {
                // Named, so that the error handler gives up this message alone.
                throw aligned && delivery.namesFailures() ? failAt(i, e) : e;
            }
            calls.add(call != null ? call : guard.unkeyed(delivery));
        }
        Object result;
        try {
            result = Batch.run(engine, calls, this);
        } catch (Throwable failure) {
            int failed = failedAt(failure);
            throw failed < 0 ? failure : failAt(failed, failure);
        }
        Set<Integer> handled = Set.copyOf(given);
        if (handled.size() < items.size() || items.isEmpty()) {
            List<Integer> skipped = aligned
                    ? IntStream.range(0, items.size())
                            .filter(i -> !handled.contains(i))
                            .boxed()
                            .toList()
                    : given.isEmpty() ? List.of(0) : List.of();
            guard.skipped(delivery, skipped, given.isEmpty());
        }
        return result;
    }

    /**
     * The error handler will commit the offsets before the message that is named. A rollback has undone those, so they
     * run again first; any that took effect are skipped as duplicates.
     */
    private Throwable failAt(int index, Throwable failure) throws Throwable {
        try {
            delivery.forgetCalls();
            Batch.run(engine, calls.subList(0, index), this);
            return delivery.failureAt(index, failure);
        } catch (Throwable earlier) {
            int failed = failedAt(earlier);
            return failed < 0 || failed >= index ? earlier : failAt(failed, earlier);
        } finally {
            delivery.forgetCalls();
        }
    }

    @Override
    public @Nullable Object handle(List<Integer> fresh) throws Throwable {
        given = fresh;
        MethodInvocation call = invocationFor(fresh);
        delivery.watch(call.getMethod(), call.getArguments(), aligned ? fresh : List.of(0));
        Task<Throwable> task = spec.task(call);
        Object result = task.work().call();
        unwanted = task.unless().test(result);
        return result;
    }

    @Override
    public boolean recover(int index) throws Throwable {
        Work<? extends Optional<?>, Throwable> recover =
                spec.task(invocationFor(List.of(index))).recover();
        return recover != null && requireNonNull(recover.call()).isPresent();
    }

    @Override
    public boolean refused(int index) {
        return unwanted || delivery.refused.get(aligned ? index : 0);
    }

    @Override
    public void blockedAt(int index) {
        delivery.blockedAt = aligned ? index : 0;
    }

    @Override
    public int failedAt(Throwable failure) {
        return aligned ? delivery.failedAt(failure, given) : -1;
    }

    /** Lists of headers run beside the list of payloads, and are cut down with it. */
    private MethodInvocation invocationFor(List<Integer> indexes) {
        return invocation.invocableClone(Stream.of(invocation.getArguments())
                .map(argument -> argument instanceof List<?> list && list.size() == items.size()
                        ? indexes.stream().map(list::get).collect(Collectors.toCollection(ArrayList::new))
                        : argument)
                .toArray());
    }
}
