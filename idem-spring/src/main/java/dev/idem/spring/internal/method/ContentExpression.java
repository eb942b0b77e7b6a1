package dev.idem.spring.internal.method;

import dev.idem.spi.ValueCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spring.Idempotent;
import dev.idem.store.Digest;
import java.lang.reflect.Type;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;

/** The {@code content} attribute of an annotation, which says what is compared in place of a request or the arguments. */
public final class ContentExpression {

    private final ValueCodec values;
    private final IgnoredFields ignored;

    /** Null for {@link Idempotent#NONE}. */
    private final @Nullable MethodExpression expression;

    private final Type declared;

    ContentExpression(
            BeanFactory beans, ValueCodec values, GuardedMethod guarded, Idempotent annotation, Set<String> extras) {
        this.values = values;
        this.ignored = IgnoredFields.of(List.of(annotation.ignore()));
        this.expression = annotation.content().equals(Idempotent.NONE)
                ? null
                : new MethodExpression(beans, guarded, "content", annotation.content(), extras);
        this.declared = expression == null
                ? Object.class
                : new ExpressionTypes(beans, guarded, expression)
                        .of(expression.root())
                        .toClass();
        if (annotation.from() == Idempotent.From.ARGUMENTS && (expression == null || expression.isConstant())) {
            throw guarded.refuse(
                    "its content is its key, and is the same for all calls.", "Write content over the parameters.");
        }
    }

    /** The target, such as the path of a request, is compared along with the expression's value. */
    public Digest of(@Nullable String target, @Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        if (expression == null) {
            return Digest.NONE;
        }
        Digester content = new Digester().markAsFormat2().text(target);
        values.digestInto(expression.value(arguments, extras), declared, ignored, content);
        return content.finish();
    }
}
