package dev.idem.spring.internal.method;

import dev.idem.SetupException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.context.expression.MapAccessor;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.ParseException;
import org.springframework.expression.spel.ExpressionState;
import org.springframework.expression.spel.SpelEvaluationException;
import org.springframework.expression.spel.SpelMessage;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.InlineList;
import org.springframework.expression.spel.ast.Literal;
import org.springframework.expression.spel.ast.OpPlus;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;

/** SpEL over a method's parameters, checked at start-up. Arguments are only ever values in it, never its text. */
public final class MethodExpression {

    private static final SpelExpressionParser PARSER = new SpelExpressionParser();

    /** Each evaluation has a context of its own, but uses the accessors and resolvers of this one, which hold caches. */
    private final StandardEvaluationContext shared = new StandardEvaluationContext();

    private final SpelExpression expression;
    private final Map<String, Integer> parameters = new HashMap<>();
    private final List<SpelNode> joinedParts = new ArrayList<>();
    private final Set<String> variables = new LinkedHashSet<>();

    /** The index of the parameter that is the whole expression, which then needs no evaluation. */
    private final @Nullable Integer bareParameter;

    private interface Refusal {
        SetupException of(String problem, String fix);
    }

    /** The extra variables are those that the adapter adds, such as {@code caller}. A parameter hides one. */
    public MethodExpression(GuardedMethod guarded, String attribute, String text, Set<String> extras) {
        this(
                text,
                guarded.method().getParameterCount(),
                guarded.parameterNames(),
                extras,
                (problem, fix) -> guarded.refuse("its " + attribute + " " + problem, fix));
    }

    private MethodExpression(String text, int parameterCount, List<String> names, Set<String> extras, Refusal refusal) {
        try {
            this.expression = PARSER.parseRaw(text);
        } catch (ParseException e) {
            throw refusal.of("is not SpEL: " + e.getMessage(), "Correct the expression.");
        }
        // After the accessor for getters, so that an entry never hides one of the map's own properties.
        shared.getPropertyAccessors().add(new MapAccessor(false));
        for (int i = 0; i < parameterCount; i++) {
            parameters.put("p" + i, i);
            parameters.put("a" + i, i);
        }
        for (int i = 0; i < names.size(); i++) {
            parameters.put(names.get(i), i);
        }
        SpelNode root = expression.getAST();
        if (root instanceof PropertyOrFieldReference
                || (root instanceof CompoundExpression path && path.getChild(0) instanceof PropertyOrFieldReference)) {
            throw refusal.of("names no parameter.", "Begin with #, as in #order.orderNo.");
        }
        collectVariables(root);
        for (String name : variables) {
            if (!parameters.containsKey(name) && !extras.contains(name) && !name.equals("this")) {
                throw refusal.of(
                        "uses #" + name + ", which is not a known parameter.",
                        names.size() < parameterCount
                                ? "Compile with -parameters, or use positions such as #p0."
                                : "Use one of "
                                        + Stream.concat(names.stream(), extras.stream())
                                                .toList() + ".");
            }
        }
        this.bareParameter = root instanceof VariableReference
                ? parameters.get(root.toStringAST().substring(1))
                : null;
        if (root instanceof OpPlus || root instanceof InlineList) {
            collectParts(root);
        }
    }

    /** Reads a property that holds for all methods, and so can use the parameters of none. */
    static MethodExpression ofProperty(String property, String text, Set<String> extras) {
        return new MethodExpression(
                text, 0, List.of(), extras, (problem, fix) -> new SetupException(property + " " + problem, fix));
    }

    static MethodExpression key(GuardedMethod guarded, String text, Set<String> extras) {
        MethodExpression key = new MethodExpression(guarded, "key", text, extras);
        if (key.variables.isEmpty()) {
            throw guarded.refuse(
                    "its key uses no parameter, so all calls would share it.", "Write one such as #order.orderNo.");
        }
        return key;
    }

    /** Returns whether the expression uses one of the adapter's variables, and no parameter hides it. */
    public boolean uses(String extra) {
        return variables.contains(extra) && !parameters.containsKey(extra);
    }

    public String text() {
        return expression.getExpressionString();
    }

    public boolean test(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        return Boolean.TRUE.equals(expression.getValue(context(arguments, extras), Boolean.class));
    }

    /** Returns null if the value, an object on the way to it, or a part joined into it with + is null or blank. */
    public @Nullable Object value(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        if (bareParameter != null) {
            return arguments[bareParameter];
        }
        EvaluationContext context = context(arguments, extras);
        try {
            for (SpelNode part : joinedParts) {
                // SpEL would join a null as "null", and so make one key of all that lack this part.
                if (KeyText.of(part.getValue(new ExpressionState(context))) == null) {
                    return null;
                }
            }
            return expression.getValue(context);
        } catch (SpelEvaluationException e) {
            if (e.getMessageCode() == SpelMessage.PROPERTY_OR_FIELD_NOT_READABLE_ON_NULL
                    || e.getMessageCode() == SpelMessage.METHOD_CALL_ON_NULL_OBJECT_NOT_ALLOWED
                    || e.getMessageCode() == SpelMessage.CANNOT_INDEX_INTO_NULL_VALUE) {
                return null;
            }
            throw e;
        }
    }

    private EvaluationContext context(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        StandardEvaluationContext context = new StandardEvaluationContext() {
            @Override
            public @Nullable Object lookupVariable(String name) {
                Integer index = parameters.get(name);
                return index != null ? arguments[index] : extras.get(name);
            }
        };
        context.setPropertyAccessors(shared.getPropertyAccessors());
        context.setMethodResolvers(shared.getMethodResolvers());
        context.setTypeConverter(shared.getTypeConverter());
        return context;
    }

    private void collectParts(SpelNode node) {
        if (node instanceof OpPlus || node instanceof InlineList) {
            for (int i = 0; i < node.getChildCount(); i++) {
                collectParts(node.getChild(i));
            }
        } else if (!(node instanceof Literal)) {
            joinedParts.add(node);
        }
    }

    private void collectVariables(SpelNode node) {
        if (node instanceof VariableReference) {
            variables.add(node.toStringAST().substring(1));
        }
        for (int i = 0; i < node.getChildCount(); i++) {
            collectVariables(node.getChild(i));
        }
    }
}
