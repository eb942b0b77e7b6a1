package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.CONTENT_NOT_COMPARABLE;
import static dev.idem.SetupException.Kind.INVALID_EXPRESSION;

import dev.idem.spi.ValueCodec;
import dev.idem.spi.content.Digester;
import dev.idem.spi.content.IgnoredFields;
import dev.idem.spi.content.UnloadedParts;
import dev.idem.spring.Idempotent;
import dev.idem.spring.internal.value.Uncomparable;
import dev.idem.store.Digest;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.InlineList;
import org.springframework.expression.spel.ast.OpPlus;

/** The {@code content} attribute of an annotation, which says what is compared in place of a request or the arguments. */
public final class ContentExpression {

    private final ValueCodec values;
    private final IgnoredFields ignored;

    /** Null for {@link Idempotent#NONE}. */
    private final @Nullable MethodExpression expression;

    private final Class<?> declared;

    ContentExpression(
            BeanFactory beans, ValueCodec values, GuardedMethod guarded, Idempotent annotation, Set<String> extras) {
        this.values = values;
        // A path may begin with a parameter's name, as it does where the arguments are compared.
        this.ignored = IgnoredFields.of(Stream.of(annotation.ignore())
                .flatMap(path -> Stream.concat(
                        Stream.of(path),
                        guarded.parameterNames().stream()
                                .filter(name -> path.startsWith(name + "."))
                                .map(name -> path.substring(name.length() + 1))))
                .toList());
        this.expression = annotation.content().equals(Idempotent.NONE)
                ? null
                : new MethodExpression(beans, guarded, "content", annotation.content(), extras);
        this.declared = expression == null
                ? Object.class
                : new ExpressionTypes(beans, guarded, expression)
                        .of(expression.root())
                        .toClass();
        if (Uncomparable.isParameter(declared)) {
            throw guarded.refuse(
                    CONTENT_NOT_COMPARABLE,
                    "its content is a " + declared.getName() + ", which cannot be compared between calls.",
                    "Let the method take the value itself, or remove content.");
        }
        if (annotation.from() == Idempotent.From.ARGUMENTS && (expression == null || expression.isConstant())) {
            throw guarded.refuse(
                    INVALID_EXPRESSION,
                    "with from = ARGUMENTS its content is its key, but that content is the same for all calls.",
                    "Use a parameter in the content expression.");
        }
    }

    /** The target, such as the path of a request, is compared along with the expression's value. */
    public Content of(@Nullable String target, @Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        if (expression == null) {
            return new Content(Digest.NONE, UnloadedParts.NONE);
        }
        Digester content = new Digester().markAsFormat2().text(target);
        SpelNode root = expression.root();
        Object value = hasParts(root)
                ? partsOf(root, expression.context(arguments, extras))
                : expression.value(arguments, extras);
        UnloadedParts unloaded = values.digestInto(value, declared, ignored, content);
        return new Content(content.finish(), unloaded);
    }

    /** Keeps the operands of a + apart, since their sum or joined text could be the same for different ones. */
    private static @Nullable Object partsOf(SpelNode node, EvaluationContext context) {
        return hasParts(node)
                ? MethodExpression.childrenOf(node)
                        .map(child -> partsOf(child, context))
                        .toList()
                : MethodExpression.valueOf(node, context);
    }

    private static boolean hasParts(SpelNode node) {
        return node instanceof OpPlus || node instanceof InlineList;
    }
}
