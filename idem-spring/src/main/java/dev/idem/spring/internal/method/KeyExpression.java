package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.INVALID_EXPRESSION;

import dev.idem.SetupException;
import dev.idem.spring.internal.value.Format1KeyText;
import dev.idem.spring.internal.value.KeyText;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.convert.TypeDescriptor;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.TypeConverter;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.Elvis;
import org.springframework.expression.spel.ast.InlineList;
import org.springframework.expression.spel.ast.Literal;
import org.springframework.expression.spel.ast.OpPlus;
import org.springframework.expression.spel.ast.Ternary;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.util.ClassUtils;

/** An expression whose value names something: a business key, a lock or a tenant. Different values give different texts. */
public final class KeyExpression {

    /** The text of a key, and that which storage format 1 made of it. They are the same if format 1 had no other. */
    public record Key(String text, String format1Text) {

        public boolean differsInFormat1() {
            return !text.equals(format1Text);
        }
    }

    private final GuardedMethod guarded;
    private final String attribute;
    private final MethodExpression expression;

    /** The operands of each + that is always evaluated, from left to right. */
    private final List<List<SpelNode>> sums = new ArrayList<>();

    private boolean joinsText;

    /** The extra variables are those that the adapter adds, such as {@code caller}. */
    public KeyExpression(BeanFactory beans, GuardedMethod guarded, String attribute, String text, Set<String> extras) {
        this.guarded = guarded;
        this.attribute = attribute;
        this.expression = new MethodExpression(beans, guarded, attribute, text, extras);
        check(expression.root(), new ExpressionTypes(beans, guarded, expression), true);
    }

    /** Reads the key of a guarded method. Unlike that of a lock, it may not be the same for all calls. */
    static KeyExpression ofGuard(BeanFactory beans, GuardedMethod guarded, String text, Set<String> extras) {
        KeyExpression key = new KeyExpression(beans, guarded, "key", text, extras);
        if (key.expression.isConstant()) {
            throw guarded.refuse(
                    INVALID_EXPRESSION,
                    "its key uses no parameter, so all calls would share it.",
                    "Use a parameter in the key, as in #order.orderNo.");
        }
        return key;
    }

    /** Returns whether the expression uses one of the adapter's variables, and no parameter hides it. */
    public boolean uses(String extra) {
        return expression.uses(extra);
    }

    public String text() {
        return expression.text();
    }

    /** Returns null if the value, an object on the way to it, or a part of it is null or blank. */
    public @Nullable Key of(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        Values values = evaluate(arguments, extras);
        return keyOf(values.exact, values.format1);
    }

    /** Returns one key for each element of a collection or an array, or for any other value. It is empty if one is missing. */
    public List<Key> ofEach(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        Values values = evaluate(arguments, extras);
        List<?> exact = elementsOf(values.exact);
        List<?> format1 = elementsOf(values.format1);
        List<Key> keys = new ArrayList<>(exact.size());
        for (int i = 0; i < exact.size(); i++) {
            Key key = keyOf(exact.get(i), i < format1.size() ? format1.get(i) : null);
            if (key == null) {
                return List.of();
            }
            keys.add(key);
        }
        return keys;
    }

    /** The two differ if + has turned a value into text, which in format 1 was left to SpEL. */
    private record Values(@Nullable Object exact, @Nullable Object format1) {}

    private Values evaluate(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        if (!joinsText) {
            Object value = expression.value(arguments, extras);
            return new Values(value, value);
        }
        StandardEvaluationContext context = expression.context(arguments, extras);
        ExactText converter = new ExactText(context.getTypeConverter());
        context.setTypeConverter(converter);
        if (!sums.stream().allMatch(operands -> hasAll(operands, context))) {
            return new Values(null, null);
        }
        Object value = MethodExpression.valueOf(expression.root(), context);
        return new Values(value, converter.differsFromSpel ? expression.value(arguments, extras) : value);
    }

    /** SpEL would join a null as "null", and so make one key of all that lack this part. */
    private boolean hasAll(List<SpelNode> operands, EvaluationContext context) {
        boolean afterNumber = false;
        for (SpelNode operand : operands) {
            Object value = operand instanceof Literal ? "literal" : MethodExpression.valueOf(operand, context);
            if (KeyText.of(value) == null) {
                return false;
            }
            if (afterNumber && value instanceof Number) {
                throw sumOfNumbers();
            }
            afterNumber = value instanceof Number;
        }
        return true;
    }

    private SetupException sumOfNumbers() {
        return guarded.refuse(
                INVALID_EXPRESSION,
                "its " + attribute
                        + " has a + between two numbers, which adds them, so different pairs could give the same value.",
                "Write a list, such as {#userId, #couponId}.");
    }

    private static @Nullable Key keyOf(@Nullable Object exact, @Nullable Object format1) {
        String text = KeyText.of(exact);
        return text == null ? null : new Key(text, Objects.requireNonNullElse(Format1KeyText.of(format1), text));
    }

    private static List<?> elementsOf(@Nullable Object value) {
        if (value instanceof Collection<?> many) {
            return new ArrayList<>(many);
        }
        return value instanceof Object[] array ? Arrays.asList(array) : Collections.singletonList(value);
    }

    /** Refuses the parts of the value whose declared types already show that they make no key. */
    private void check(SpelNode node, ExpressionTypes types, boolean alwaysEvaluated) {
        if (node instanceof OpPlus) {
            joinsText = true;
            List<SpelNode> operands = operandsOf(node);
            for (int i = 0; i < operands.size(); i++) {
                if (i > 0 && isNumber(operands.get(i - 1), types) && isNumber(operands.get(i), types)) {
                    throw sumOfNumbers();
                }
                check(operands.get(i), types, alwaysEvaluated);
            }
            if (alwaysEvaluated) {
                sums.add(operands);
            }
        } else if (node instanceof InlineList || node instanceof Elvis || node instanceof Ternary) {
            MethodExpression.childrenOf(node)
                    .forEach(child -> check(child, types, alwaysEvaluated && node instanceof InlineList));
        } else {
            joinsText |= containsPlus(node);
            Class<?> unusable = KeyText.unusablePartOf(types.of(node));
            if (unusable != null) {
                throw guarded.refuse(
                        INVALID_EXPRESSION,
                        "its " + attribute + " holds a " + unusable.getName() + ", whose text may be the same for"
                                + " different values, or differ for equal ones.",
                        KeyText.ADVICE);
            }
        }
    }

    private static List<SpelNode> operandsOf(SpelNode node) {
        return node instanceof OpPlus
                ? MethodExpression.childrenOf(node)
                        .flatMap(child -> operandsOf(child).stream())
                        .toList()
                : List.of(node);
    }

    private static boolean containsPlus(SpelNode node) {
        return node instanceof OpPlus || MethodExpression.childrenOf(node).anyMatch(KeyExpression::containsPlus);
    }

    private static boolean isNumber(SpelNode node, ExpressionTypes types) {
        return Number.class.isAssignableFrom(
                ClassUtils.resolvePrimitiveIfNecessary(types.of(node).toClass()));
    }

    /** Makes SpEL use {@link KeyText} where it would call {@code toString()}. */
    private static final class ExactText implements TypeConverter {

        private final TypeConverter spel;
        private boolean differsFromSpel;

        ExactText(TypeConverter spel) {
            this.spel = spel;
        }

        @Override
        public boolean canConvert(@Nullable TypeDescriptor source, TypeDescriptor target) {
            return target.getType() == String.class || spel.canConvert(source, target);
        }

        @Override
        public @Nullable Object convertValue(
                @Nullable Object value, @Nullable TypeDescriptor source, TypeDescriptor target) {
            if (target.getType() != String.class || value == null || value instanceof String) {
                return spel.convertValue(value, source, target);
            }
            differsFromSpel |= !(value instanceof Long || value instanceof Integer);
            return Objects.requireNonNullElse(KeyText.of(value), "");
        }
    }
}
