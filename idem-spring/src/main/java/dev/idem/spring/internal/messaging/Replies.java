package dev.idem.spring.internal.messaging;

import static dev.idem.SetupException.Kind.LISTENER_OUTPUT;

import dev.idem.IdemException;
import dev.idem.SetupException;
import dev.idem.spi.Call;
import dev.idem.spring.internal.method.GuardSpec;
import dev.idem.spring.internal.method.GuardedMethod;
import dev.idem.store.TransactionalStore;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.support.GenericMessage;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.MimeType;

/**
 * The rules for one listener's replies. The container sends a reply after the record is written, and if that fails, the
 * redelivery must send the stored one. So a reply that cannot be stored is refused as early as it can be known: at start-up,
 * or else before the commit. Where the work cannot be undone, the repeat fails.
 */
final class Replies {

    /** A reply that copies its request's headers has these. They are not plain data, and no broker's header mapper sends them. */
    private static final Set<String> UNSENT_HEADERS = Set.of(
            "kafka_acknowledgment",
            "kafka_consumer",
            "kafka_data",
            "amqp_receivedDeliveryMode",
            "jms_destination",
            "deliveryAttempt",
            "sourceData");

    private final GuardSpec spec;
    private final boolean sent;

    /** Whether the application has said that its error handling keeps a message, so that a repeat may safely fail. */
    private final boolean hasDeadLetters;

    /** The broker is null for a function of Spring Cloud Stream. */
    Replies(GuardSpec spec, @Nullable Broker broker, boolean hasDeadLetters) {
        this.spec = spec;
        this.hasDeadLetters = hasDeadLetters;
        // A Kafka container ignores a result that names no topic.
        this.sent = spec.result().toClass() != void.class
                && (broker != Broker.KAFKA
                        || spec.guarded().hasOnMethodOrClass("org.springframework.messaging.handler.annotation.SendTo")
                        || spec.result().toString().contains("org.springframework.messaging.Message<"));
    }

    /** Returns whether the container sends what the listener returns. */
    boolean areSent() {
        return sent;
    }

    /** Refuses a listener if its declaration shows that a repeat would never get the reply. */
    void requireRepeatable() {
        if (!sent) {
            return;
        }
        GuardedMethod guarded = spec.guarded();
        if (spec.rejectsRepeats(Call.Kind.MESSAGE)) {
            throw guarded.refuse(
                    LISTENER_OUTPUT,
                    "it rejects repeats, so if sending its reply failed, the redelivery could not send it again.",
                    "Remove onDuplicate.");
        }
        String why = spec.engine().values().whyNeverReplayed(spec.result().getType());
        // A field that cannot be stored may always be null, so only the class of the reply itself counts.
        if (why != null && why.startsWith(spec.result().toClass().getName() + " ")) {
            throw unstorable(why, "Return plain data, or Spring's Message of it.");
        }
    }

    /** Returns why the listener's transaction must roll back in place of giving this reply, or null if it may commit. */
    @Nullable
    SetupException reasonToUndo(@Nullable Object reply) {
        if (reply == null || !sent || hasDeadLetters || !isBeforeCommit()) {
            return null;
        }
        String why = spec.engine()
                .values()
                .whyNotReplayed(asSent(reply), spec.result().getType());
        return why == null
                ? null
                : unstorable(
                        why,
                        "Return plain data of the declared type, within idem.max-result-size. Or, if the container's error"
                                + " handling leads to a dead-letter destination, set idem.messaging.dead-letter-in-doubt=true.");
    }

    /** Returns the failure of a repeat whose record has no reply for it. */
    RuntimeException missing(IdemException.Duplicate cause) {
        return new IllegalStateException(
                spec.guarded().signature() + " has handled this message before, and has no reply to send again: "
                        + (cause.getCause() != null
                                ? "the stored one no longer decodes."
                                : "its record holds none for this call, as when the reply was too large, or not of a declared class.")
                        + " The first reply may not have been sent. The work has not run again.",
                cause);
    }

    /** Returns a reply as the broker gets it. */
    static Object asSent(Object reply) {
        if (!(reply instanceof GenericMessage<?> message)) {
            return reply;
        }
        MessageHeaders all = message.getHeaders();
        Map<String, Object> kept = new HashMap<>(all);
        kept.keySet().removeAll(UNSENT_HEADERS);
        // Spring Cloud Stream gives each request a MimeType here, which is not plain data, and is sent as its text.
        kept.computeIfPresent(
                MessageHeaders.CONTENT_TYPE, (name, type) -> type instanceof MimeType ? type.toString() : type);
        if (kept.equals(all)) {
            return reply;
        }
        // Only a subclass can keep the id, which RabbitMQ's mapper sends as the message id.
        return new GenericMessage<>(message.getPayload(), new MessageHeaders(kept, all.getId(), all.getTimestamp()) {
            private static final long serialVersionUID = 1L;
        });
    }

    /** With the database store, the method's own transaction is still open when the method has returned. */
    private boolean isBeforeCommit() {
        return spec.transaction() != null
                && spec.engine().storeOf(Call.Kind.MESSAGE) instanceof TransactionalStore
                && TransactionSynchronizationManager.isActualTransactionActive();
    }

    private SetupException unstorable(String why, String fix) {
        return spec.guarded()
                .refuse(
                        LISTENER_OUTPUT,
                        "its reply cannot be stored, so if sending it failed, the redelivery could not send it again: "
                                + why + ".",
                        fix);
    }
}
