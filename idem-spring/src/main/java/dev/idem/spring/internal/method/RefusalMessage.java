package dev.idem.spring.internal.method;

import dev.idem.IdemException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.MessageSource;
import org.springframework.context.support.AbstractApplicationContext;
import org.springframework.util.StringUtils;

/** The {@code message} attribute of an annotation: plain text, or a message code in braces. */
public final class RefusalMessage {

    private static final Logger LOG = System.getLogger(RefusalMessage.class.getName());

    private final Function<Locale, Optional<String>> texts;

    public RefusalMessage(
            BeanFactory beans, GuardedMethod guarded, String attribute, UnaryOperator<String> placeholders) {
        String text = guarded.read(() -> placeholders.apply(attribute));
        if (!text.matches("\\{[^{}]+}")) {
            this.texts = locale -> Optional.of(text).filter(StringUtils::hasText);
            return;
        }
        String code = text.substring(1, text.length() - 1);
        MessageSource messages =
                beans.getBean(AbstractApplicationContext.MESSAGE_SOURCE_BEAN_NAME, MessageSource.class);
        // With an empty default in place of null, no MessageSource answers with the code itself.
        this.texts = locale ->
                Optional.ofNullable(messages.getMessage(code, null, "", locale)).filter(StringUtils::hasText);
        // This is no error, since the code may be defined only for languages other than this JVM's.
        if (texts.apply(Locale.getDefault()).isEmpty()) {
            LOG.log(
                    Level.WARNING,
                    () -> "The message code " + code + " of " + guarded.signature() + " has no text for the locale "
                            + Locale.getDefault() + ", so users get Idem's own. Add it to the MessageSource.");
        }
    }

    /**
     * Gives this message to a refusal that says that another call came first. Any other keeps Idem's text: a user who is
     * told "already ordered" while the store is down would never order again.
     *
     * @param failure what the annotation's own guard or lock has thrown, and not a call further in
     */
    public void addTo(@Nullable Throwable failure) {
        if (failure instanceof IdemException.Duplicate
                || failure instanceof IdemException.InProgress
                || failure instanceof IdemException.Locked) {
            ((IdemException) failure).useCustomMessage(texts);
        }
    }
}
