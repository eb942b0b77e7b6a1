package dev.idem.spring.messaging;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.Work;
import dev.idem.engine.Call;
import dev.idem.engine.Engine;
import dev.idem.engine.Task;
import dev.idem.spring.Idempotent;
import dev.idem.spring.advice.GuardSpec;
import dev.idem.spring.advice.KeyText;
import dev.idem.spring.advice.MethodExpression;
import dev.idem.spring.advice.Site;
import dev.idem.store.Digest;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/** Turns one listener's deliveries into calls on the engine. Messages are not compared by content. */
final class ListenerGuard {

    private static final Logger LOG = System.getLogger(ListenerGuard.class.getName());

    // Longer waits are the container's, so that it can stop, and keep its place in its group.
    private static final Duration LONGEST_WAIT = Duration.ofMillis(300);

    private final Engine engine;
    private final GuardSpec spec;
    private final @Nullable MethodExpression key;
    private final Type result;
    private final String signature;

    /** The first parameter that is a list, or -1. */
    private final int payloads;

    ListenerGuard(Engine engine, GuardSpec spec) {
        this.engine = engine;
        this.spec = spec;
        Site site = spec.site();
        Idempotent annotation = spec.annotation();
        this.key = spec.key(Set.of("item", "headers"));
        this.result = site.returnType().getType();
        this.signature = site.signature();
        List<Class<?>> types = List.of(site.method().getParameterTypes());
        this.payloads = types.indexOf(List.class);
        if (annotation.from() != Idempotent.From.AUTO) {
            throw site.refuse(
                    "a listener takes its key from the message.", "Remove from, and give a key if you have one.");
        }
        if (payloads < 0
                && (isPerItem()
                        || types.stream().anyMatch(type -> type.getSimpleName().equals("ConsumerRecords")))) {
            throw site.refuse("a batch listener needs a List of messages.", "Declare its payload as a List.");
        }
        if (annotation.recover().isBlank()
                && annotation.whenInDoubt() == Idempotent.WhenInDoubt.AUTO
                && !spec.isExactlyOnce(engine, engine.storeFor(false))) {
            throw site.refuse(
                    "its record is not in its transaction, so a crash can leave a message that may have been handled.",
                    "Use @Transactional with idem.store=jdbc, or name a recover method, or choose whenInDoubt = RERUN"
                            + " (may handle it twice) or HOLD (parks it until it is settled).");
        }
    }

    @Nullable
    Object invoke(ProxyMethodInvocation invocation, Delivery delivery) throws Throwable {
        if (isPerItem() || delivery.batchSize() >= 0) {
            return batch(invocation, delivery);
        }
        Call call = call(invocation.getArguments(), delivery, 0, null);
        if (call == null) {
            return invocation.proceed();
        }
        AtomicBoolean ran = new AtomicBoolean();
        Task<Throwable> task = spec.task(invocation);
        Work<?, Throwable> watched = () -> {
            ran.set(true);
            delivery.watch(invocation.getMethod(), invocation.getArguments(), List.of(0));
            return task.work().call();
        };
        Object reply = null;
        try {
            reply = engine.values()
                    .call(
                            call,
                            result,
                            new Task<>(watched, task.recover(), task.unless().or(unused -> delivery.refused.get(0))),
                            failure -> false);
        } catch (IdemException.Duplicate e) {
            if (ran.get()) {
                throw e;
            }
        }
        if (!ran.get()) {
            skipped(delivery, List.of(0), true);
        }
        return reply;
    }

    /** Returns null if the key is optional and absent. */
    @Nullable
    Call call(@Nullable Object[] arguments, Delivery delivery, int index, @Nullable Object item) {
        String text;
        if (key == null) {
            text = KeyText.of(delivery.id(index));
        } else {
            Map<String, @Nullable Object> extras = new HashMap<>();
            extras.put("item", item);
            extras.put("headers", key.uses("headers") ? delivery.headers(index) : null);
            text = KeyText.of(key.value(arguments, extras));
        }
        if (text == null) {
            if (spec.annotation().required()) {
                String source = key != null
                        ? key.text()
                        : "the id of a message for " + signature + ". Give @Idempotent a key, or "
                                + delivery.idAdvice();
                throw engine.refused(operation(delivery), new IdemException.KeyMissing(source));
            }
            return null;
        }
        return call(delivery, text);
    }

    /** Returns a call that matches no other, for an element of a batch whose key is optional and absent. */
    Call unkeyed(Delivery delivery) {
        return call(delivery, UUID.randomUUID().toString());
    }

    private String operation(Delivery delivery) {
        return Objects.requireNonNullElseGet(spec.name(), () -> signature + " " + delivery.group());
    }

    private Call call(Delivery delivery, String text) {
        String operation = operation(delivery);
        Caller tenant = new Caller(null, engine.currentCaller().tenant());
        return spec.call(operation, key == null ? Call.Kind.MESSAGE : Call.Kind.BUSINESS_KEY, text, tenant, Digest.NONE)
                .waitingAtMost(LONGEST_WAIT);
    }

    void skipped(Delivery delivery, List<Integer> indexes, boolean all) throws IOException {
        LOG.log(Level.DEBUG, () -> signature + " skipped " + indexes.size() + " that it had handled before");
        delivery.acknowledge(indexes, all);
    }

    private @Nullable Object batch(ProxyMethodInvocation invocation, Delivery delivery) throws Throwable {
        if (payloads < 0 || (key != null && !isPerItem() && !key.uses("headers"))) {
            // One key for the whole batch would skip new messages along with an old one.
            throw spec.site()
                    .refuse("it is given batches.", "Declare its payload as a List, and write its key over #item.");
        }
        return new BatchCall(engine, spec, this, invocation, delivery, payloads).run();
    }

    boolean needsMessages() {
        return key == null || key.uses("headers");
    }

    private boolean isPerItem() {
        return key != null && key.uses("item");
    }
}
