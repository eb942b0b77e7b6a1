package dev.idem.spring.internal.dubbo;

import dev.idem.IdemException;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.dubbo.rpc.RpcException;
import org.jspecify.annotations.Nullable;
import org.springframework.context.i18n.LocaleContextHolder;

/**
 * Carries a refusal from provider to consumer as the message of a plain exception. Any consumer can read that, with or without
 * Idem, whatever classes its serialization allows. Attachments would not do, since Triple drops those of a failed call.
 */
final class Refusals {

    /** Triple puts its status in front of the message, if it cannot send the exception itself. */
    private static final Pattern MESSAGE =
            Pattern.compile("(?:UNKNOWN : )?(?:java\\.lang\\.RuntimeException: )?\\[idem:([a-z-]+)] (.*)");

    private Refusals() {}

    static RuntimeException encode(IdemException refusal) {
        RuntimeException plain = new RuntimeException(
                "[idem:" + refusal.code() + "] " + refusal.userMessage(LocaleContextHolder.getLocale()));
        plain.setStackTrace(new StackTraceElement[0]);
        return plain;
    }

    /** Returns null if the failure is not a refusal. */
    static @Nullable IdemException decode(@Nullable Throwable failure, String target) {
        if (failure == null || !(failure.getClass() == RuntimeException.class || failure instanceof RpcException)) {
            return null;
        }
        Matcher message = MESSAGE.matcher(String.valueOf(failure.getMessage()));
        IdemException refusal = message.lookingAt() ? refusalFor(message.group(1), target) : null;
        if (refusal != null
                && !refusal.userMessage(LocaleContextHolder.getLocale()).equals(message.group(2))) {
            Optional<String> own = Optional.of(message.group(2));
            refusal.useCustomMessage(locale -> own);
        }
        return refusal;
    }

    private static @Nullable IdemException refusalFor(String code, String target) {
        return switch (code) {
            case "key-missing" -> new IdemException.KeyMissing("the call to " + target);
            case "key-invalid" -> new IdemException.KeyInvalid("The key for " + target + " is malformed");
            case "token-invalid" -> new IdemException.TokenInvalid();
            case "caller-unknown" -> new IdemException.CallerUnknown();
            case "tenant-unknown" -> new IdemException.TenantUnknown(target);
            case "duplicate" -> new IdemException.Duplicate(target);
            case "outcome-unknown" -> new IdemException.OutcomeUnknown(target);
            case "in-progress" -> new IdemException.InProgress(target);
            case "locked" -> new IdemException.Locked(target);
            case "too-large" -> new IdemException.TooLarge("The arguments for " + target + " are too large");
            case "key-reused" -> new IdemException.KeyReused(target);
            case "store-unavailable" ->
                new IdemException.StoreUnavailable("The store of " + target + " is unavailable", null);
            default -> null;
        };
    }
}
