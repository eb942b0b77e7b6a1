package dev.idem.spring.internal.request;

import dev.idem.Caller;
import dev.idem.spi.CallContext;
import dev.idem.spi.transaction.Transactions;
import dev.idem.spring.internal.caller.RequestState;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What a request has sent to identify itself.
 *
 * @param text the client's key, or a key that is made from its token
 * @param token null if there is none, or if a guarded handler of this request has spent it
 * @param sender the request's own caller, to whom its token was issued
 */
public record RequestKey(
        String text, @Nullable String token, Caller sender, RequestState state, Transactions transactions) {

    /** Returns the caller that code has named, or else the sender. */
    public Caller caller() {
        return Objects.requireNonNullElse(CallContext.current().caller(), sender);
    }
}
