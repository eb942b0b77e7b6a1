package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.INVALID_ATTRIBUTES;
import static dev.idem.SetupException.Kind.LISTENER_BATCH;
import static dev.idem.SetupException.Kind.LISTENER_IN_DOUBT;
import static dev.idem.SetupException.Kind.LISTENER_OUTPUT;
import static dev.idem.SetupException.Kind.STEPS_SETUP;

import dev.idem.Caller;
import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.spi.Call;
import dev.idem.spi.Engine;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.aop.ArgumentContent;
import dev.idem.spring.internal.aop.CallScope;
import dev.idem.spring.internal.aop.MethodCall;
import dev.idem.spring.internal.messaging.arguments.BatchArguments;
import dev.idem.spring.internal.messaging.arguments.HeaderKeys;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.spring.internal.method.KeyExpression;
import dev.idem.spring.internal.method.TenantRule;
import dev.idem.spring.internal.value.KeyText;
import dev.idem.store.Digest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/** Turns one listener's deliveries into calls on the engine. Messages are not compared by content. */
final class ListenerGuard {

    private final Engine engine;
    private final GuardSpec spec;
    private final @Nullable KeyExpression key;
    private final TenantRule tenant;
    private final Replies replies;

    private final String signature;

    /** The index of the parameter that has the list of payloads, or -1. */
    private final int payloads;

    /** Whether the key comes from what the fragments of a sender's batch share: their id or their headers. */
    private final boolean fragmentsShareKey;

    private final boolean streamFunction;

    /** Whether storage format 1 knew this method as a service, as it did a stream function with a key over its arguments. */
    private final boolean wasService;

    ListenerGuard(GuardSpec spec, Replies replies, boolean streamFunction) {
        this.engine = spec.engine();
        this.spec = spec;
        this.replies = replies;
        GuardedMethod guarded = spec.guarded();
        Idempotent annotation = spec.annotation();
        this.key = spec.key(Set.of("item", "headers"));
        this.tenant = spec.tenant(Set.of("item", "headers"));
        this.signature = guarded.signature();
        List<Class<?>> types = List.of(guarded.method().getParameterTypes());
        this.payloads = BatchArguments.indexOfPayloads(guarded.method());
        this.fragmentsShareKey = key == null || HeaderKeys.include(key, guarded, payloads);
        this.streamFunction = streamFunction;
        this.wasService = streamFunction && !needsMessages() && !isPerItem();
        if (annotation.from() != Idempotent.From.AUTO) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES,
                    "it has the from attribute, but a listener takes its key from the message.",
                    "Remove from, and give a key if you have one.");
        }
        if (!annotation.content().isBlank() && !annotation.content().equals(Idempotent.NONE)) {
            throw guarded.refuse(
                    INVALID_ATTRIBUTES,
                    "it has the content attribute, but messages are not compared by"
                            + " content, since a rejected message would be lost.",
                    "Remove content, or make what must be the same a part of the key.");
        }
        if (tenant.uses("item") && !isPerItem() && payloads < 0) {
            throw guarded.refuse(
                    LISTENER_BATCH,
                    "its tenant uses #item, but it has no List parameter.",
                    "Write the tenant as an expression over the method's parameters.");
        }
        if (payloads < 0
                && (isPerItem()
                        || types.stream().anyMatch(type -> type.getSimpleName().equals("ConsumerRecords")))) {
            throw guarded.refuse(
                    LISTENER_BATCH, "a batch listener needs a List of messages.", "Declare its payload as a List.");
        }
        if (isPerItem()) {
            requireFitForBatches();
        }
        if (!annotation.resumeWithin().isBlank()) {
            throw guarded.refuse(
                    STEPS_SETUP,
                    "a listener cannot have resumeWithin, since the broker already redelivers an unfinished message.",
                    "Remove resumeWithin, or move it to a service method that the listener calls.");
        }
        replies.requireRepeatable();
        // A function that has run as a service keeps a service's default, which is to hold a key in doubt.
        if (!wasService
                && annotation.recover().isBlank()
                && !spec.policy().hasSteps()
                && annotation.whenInDoubt() == Idempotent.WhenInDoubt.AUTO
                && !spec.isExactlyOnce(engine.storeOf(Call.Kind.MESSAGE))) {
            throw guarded.refuse(
                    LISTENER_IN_DOUBT,
                    "Idem's record does not commit in the listener's transaction, so after"
                            + " a crash Idem cannot know whether a message was handled.",
                    "Use @Transactional with idem.store=jdbc, or name a recover method, or choose whenInDoubt ="
                            + " RERUN (may handle it twice) or HOLD (the message waits until its key is settled).");
        }
    }

    /** Refuses a listener that would lose messages or replies if it were given batches. */
    void requireFitForBatches() {
        if (spec.policy().hasSteps()) {
            throw spec.guarded()
                    .refuse(
                            LISTENER_BATCH,
                            "it has steps, but it receives batches.",
                            "Take one message at a time, or call a service method with steps for each.");
        }
        if (payloads < 0 || (key != null && !isPerItem() && !key.uses("headers"))) {
            // One key for the whole batch would skip new messages along with an old one.
            throw spec.guarded()
                    .refuse(
                            LISTENER_BATCH,
                            "it receives batches, but its key is not declared for each element.",
                            "Declare its payload as a List, and write its key over #item.");
        }
        if (replies.areSent()) {
            throw spec.guarded()
                    .refuse(
                            LISTENER_OUTPUT,
                            "the reply to a batch is not stored, so if sending it"
                                    + " failed, the redelivery could not send it again.",
                            "Take one message at a time, or return nothing.");
        }
    }

    @Nullable
    Object invoke(ProxyMethodInvocation invocation, Delivery delivery) throws Throwable {
        if (isPerItem() || delivery.batchSize() >= 0) {
            try {
                requireFitForBatches();
            } catch (SetupException e) {
                // A RabbitMQ container may also get a batch from the sender, which start-up cannot know.
                throw delivery.refuse(e);
            }
            return new BatchCall(spec, this, invocation, delivery, payloads).run();
        }
        Call call = call(invocation, delivery, 0, null);
        if (call == null) {
            return MethodCall.unguarded(invocation);
        }
        return new SingleCall(replies, delivery).run(spec, invocation, call, innerCaller(List.of(call)));
    }

    /** Returns null if the key is optional and absent. */
    @Nullable
    Call call(ProxyMethodInvocation invocation, Delivery delivery, int index, @Nullable Object item) {
        @Nullable Object[] arguments = invocation.getArguments();
        Map<String, @Nullable Object> extras = new HashMap<>();
        extras.put("item", item);
        extras.put("headers", usesHeaders() ? delivery.headers(index) : null);
        KeyExpression.Key found = key == null ? null : key.of(arguments, extras);
        String text = found != null ? found.text() : key == null ? KeyText.of(delivery.id(index)) : null;
        if (text == null) {
            if (spec.annotation().required()) {
                String source = key != null
                        ? key.text()
                        : "the id of a message for " + signature + ". Give @Idempotent a key, or "
                                + delivery.idAdvice();
                throw engine.countRefusal(operation(delivery), new IdemException.KeyMissing(source));
            }
            return null;
        }
        Caller own = new Caller(null, engine.currentCaller().tenant());
        String ofGroup = operation(delivery);
        Caller inTenant = tenant.callerInTenant(ofGroup, own, arguments, extras);
        // Two beans of one class on one queue share its messages. In one Kafka group they may read different topics.
        // In a composition of stream functions, each must handle the message.
        boolean perBean =
                spec.name() == null && (streamFunction || (key != null && delivery.groupHasManyDestinations()));
        String operation = perBean ? CallScope.withTwinName(ofGroup, invocation) : ofGroup;
        Caller caller = inTenant != null ? inTenant : own;
        String fragment = fragmentsShareKey ? delivery.fragment(index) : null;
        if (fragment != null) {
            // Format 1 never ran such a fragment, so it has no record of one.
            return call(operation, text + " (fragment " + fragment + ")", caller);
        }
        Call call = call(operation, text, caller);
        String format1Text =
                found != null ? found.format1Text() : Objects.requireNonNullElse(delivery.format1Id(index), text);
        if (wasService) {
            return call.withFormat1(new Call.Format1(
                    Objects.requireNonNullElse(spec.name(), signature),
                    format1Text,
                    () -> new ArgumentContent(engine.values(), spec).inFormat1(arguments)));
        }
        return operation.equals(ofGroup) && format1Text.equals(text)
                ? call
                : call.withFormat1(new Call.Format1(ofGroup, format1Text, () -> Digest.NONE));
    }

    /** Returns the caller for guarded calls inside the listener, if the annotation names one tenant for all these calls. */
    @Nullable
    Caller innerCaller(List<Call> calls) {
        boolean oneTenant = !spec.annotation().tenant().isBlank()
                && calls.stream().map(Call::caller).distinct().count() == 1;
        return oneTenant
                ? new Caller(engine.currentCaller().id(), calls.get(0).caller().tenant())
                : null;
    }

    /** Returns a call that matches no other, for an element of a batch whose key is optional and absent. */
    Call unkeyed(Delivery delivery) {
        Call call = call(operation(delivery), UUID.randomUUID().toString(), Caller.NONE);
        return new Call(call.operation(), call.kind(), call.key(), call.caller(), call.content(), call.policy(), true);
    }

    private String operation(Delivery delivery) {
        return Objects.requireNonNullElseGet(spec.name(), () -> signature + " " + delivery.keySpace());
    }

    private Call call(String operation, String text, Caller caller) {
        Call.Kind kind = key == null ? Call.Kind.MESSAGE : Call.Kind.BUSINESS_KEY;
        return Delivery.waitingBriefly(spec.call(operation, kind, text, caller, Digest.NONE));
    }

    boolean needsMessages() {
        return key == null || usesHeaders();
    }

    private boolean usesHeaders() {
        return (key != null && key.uses("headers")) || tenant.uses("headers");
    }

    private boolean isPerItem() {
        return key != null && key.uses("item");
    }
}
