package dev.idem.spring.internal.method;

import static dev.idem.SetupException.Kind.INVALID_EXPRESSION;

import dev.idem.SetupException;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.context.expression.MapAccessor;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.ParseException;
import org.springframework.expression.spel.ExpressionState;
import org.springframework.expression.spel.SpelEvaluationException;
import org.springframework.expression.spel.SpelMessage;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;

/** SpEL over a method's parameters and the beans, checked at start-up. Arguments are only ever values in it, never its text. */
final class MethodExpression {

    private static final SpelExpressionParser PARSER = new SpelExpressionParser();

    private static final Set<SpelMessage> NULL_ON_THE_WAY = Set.of(
            SpelMessage.PROPERTY_OR_FIELD_NOT_READABLE_ON_NULL,
            SpelMessage.METHOD_CALL_ON_NULL_OBJECT_NOT_ALLOWED,
            SpelMessage.CANNOT_INDEX_INTO_NULL_VALUE);

    /** Each evaluation has a context of its own, but uses the accessors and resolvers of this one, which hold caches. */
    private final StandardEvaluationContext shared = new StandardEvaluationContext();

    private final SpelExpression expression;
    private final BeanFactoryResolver beanResolver;
    private final Map<String, Integer> parameters = new HashMap<>();
    private final Set<String> variables = new LinkedHashSet<>();
    private final Set<String> beanNames = new LinkedHashSet<>();

    /** The index of the parameter that is the whole expression, which then needs no evaluation. */
    private final @Nullable Integer bareParameter;

    private interface Refusal {
        SetupException of(String problem, String fix);
    }

    /** The extra variables are those that the adapter adds, such as {@code caller}. A parameter hides one. */
    MethodExpression(BeanFactory beans, GuardedMethod guarded, String attribute, String text, Set<String> extras) {
        this(
                beans,
                text,
                guarded.parameterCount(),
                guarded.parameterNames(),
                extras,
                (problem, fix) -> guarded.refuse(INVALID_EXPRESSION, "its " + attribute + " " + problem, fix));
    }

    private MethodExpression(
            BeanFactory beans,
            String text,
            int parameterCount,
            List<String> names,
            Set<String> extras,
            Refusal refusal) {
        try {
            this.expression = PARSER.parseRaw(text);
        } catch (ParseException e) {
            throw refusal.of("is not SpEL: " + e.getMessage(), "Correct the expression.");
        }
        this.beanResolver = new BeanFactoryResolver(beans);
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
        collectNames(root);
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
        for (String name : beanNames) {
            if (!beans.containsBean(name)) {
                throw refusal.of("uses @" + name + ", which is not the name of a bean.", "Correct the name.");
            }
        }
        this.bareParameter = root instanceof VariableReference ? parameters.get(nameOf(root)) : null;
    }

    /** Reads a property that holds for all methods, and so can use the parameters of none. */
    static MethodExpression ofProperty(BeanFactory beans, String property, String text, Set<String> extras) {
        return new MethodExpression(
                beans,
                text,
                0,
                List.of(),
                extras,
                (problem, fix) -> new SetupException(INVALID_EXPRESSION, property + " " + problem, fix));
    }

    /** Returns the name in a reference to a variable or a bean. */
    static String nameOf(SpelNode reference) {
        return reference.toStringAST().substring(1).replace("'", "");
    }

    static Stream<SpelNode> childrenOf(SpelNode node) {
        return IntStream.range(0, node.getChildCount()).mapToObj(node::getChild);
    }

    /** Returns null if the value, or an object on the way to it, is null. */
    static @Nullable Object valueOf(SpelNode node, EvaluationContext context) {
        try {
            return node.getValue(new ExpressionState(context));
        } catch (SpelEvaluationException e) {
            if (NULL_ON_THE_WAY.contains(e.getMessageCode())) {
                return null;
            }
            throw e;
        }
    }

    /** Returns whether the expression uses one of the adapter's variables, and no parameter hides it. */
    boolean uses(String extra) {
        return variables.contains(extra) && !parameters.containsKey(extra);
    }

    boolean isConstant() {
        return variables.isEmpty() && beanNames.isEmpty();
    }

    String text() {
        return expression.getExpressionString();
    }

    SpelNode root() {
        return expression.getAST();
    }

    /** Returns the index of the parameter that a variable names, or null. */
    @Nullable
    Integer parameterNamed(String variable) {
        return parameters.get(variable);
    }

    boolean test(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        return Boolean.TRUE.equals(expression.getValue(context(arguments, extras), Boolean.class));
    }

    /** Returns null if the value, or an object on the way to it, is null. */
    @Nullable
    Object value(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
        return bareParameter != null ? arguments[bareParameter] : valueOf(root(), context(arguments, extras));
    }

    StandardEvaluationContext context(@Nullable Object[] arguments, Map<String, @Nullable Object> extras) {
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
        context.setBeanResolver(beanResolver);
        return context;
    }

    private void collectNames(SpelNode node) {
        if (node instanceof VariableReference) {
            variables.add(nameOf(node));
        } else if (node instanceof BeanReference) {
            beanNames.add(nameOf(node));
        }
        childrenOf(node).forEach(this::collectNames);
    }
}
