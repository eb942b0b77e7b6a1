package dev.idem.spring.internal.method;

import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.expression.spel.SpelEvaluationException;
import org.springframework.expression.spel.SpelMessage;
import org.springframework.http.HttpEntity;
import org.springframework.util.ClassUtils;

/** The expression {@code idem.unless}, which is tried on the results of all methods that have no {@code unless}. */
public final class SharedUnless {

    private static final Set<SpelMessage> NO_SUCH_PROPERTY = Set.of(
            SpelMessage.PROPERTY_OR_FIELD_NOT_READABLE,
            SpelMessage.PROPERTY_OR_FIELD_NOT_READABLE_ON_NULL,
            SpelMessage.METHOD_NOT_FOUND,
            SpelMessage.METHOD_CALL_ON_NULL_OBJECT_NOT_ALLOWED);
    private static final boolean WEB =
            ClassUtils.isPresent("org.springframework.http.HttpEntity", SharedUnless.class.getClassLoader());

    private final MethodExpression expression;

    public SharedUnless(BeanFactory beans, String text) {
        this.expression = MethodExpression.ofProperty(beans, "idem.unless", text, Set.of("result"));
    }

    /**
     * Returns false for a result that lacks a property that the expression names. Of an {@code HttpEntity}, the body is
     * tested.
     */
    boolean test(@Nullable Object result) {
        Object judged = WEB && result instanceof HttpEntity<?> entity ? entity.getBody() : result;
        try {
            return judged != null && expression.test(new Object[0], Map.of("result", judged));
        } catch (SpelEvaluationException e) {
            if (NO_SUCH_PROPERTY.contains(e.getMessageCode())) {
                return false;
            }
            throw e;
        }
    }
}
