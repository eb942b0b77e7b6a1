package dev.idem.spring.internal.method;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.ResolvableType;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.Indexer;
import org.springframework.expression.spel.ast.MethodReference;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;

/** Finds the declared types of the paths in an expression, such as {@code #order.lines[0].sku}, without running it. */
record ExpressionTypes(BeanFactory beans, GuardedMethod guarded, MethodExpression expression) {

    /** Returns {@link ResolvableType#NONE} where only a value can tell. */
    ResolvableType of(SpelNode node) {
        if (node instanceof VariableReference) {
            Integer index = expression.parameterNamed(MethodExpression.nameOf(node));
            return index == null ? ResolvableType.NONE : guarded.parameterType(index);
        }
        if (node instanceof BeanReference) {
            return ResolvableType.forClass(beans.getType(MethodExpression.nameOf(node), false));
        }
        if (!(node instanceof CompoundExpression)) {
            return ResolvableType.NONE;
        }
        ResolvableType type = of(node.getChild(0));
        for (int i = 1; i < node.getChildCount(); i++) {
            type = step(type, node.getChild(i));
        }
        return type;
    }

    private static ResolvableType step(ResolvableType owner, SpelNode step) {
        if (step instanceof MethodReference call) {
            return resultOf(owner, Set.of(call.getName()), call.getChildCount());
        }
        if (step instanceof PropertyOrFieldReference property) {
            String name = property.getName();
            String capitalized = StringUtils.capitalize(name);
            ResolvableType getter =
                    resultOf(owner, Set.copyOf(List.of(name, "get" + capitalized, "is" + capitalized)), 0);
            Field field = ReflectionUtils.findField(owner.toClass(), name);
            return getter.resolve() == null && field != null ? ResolvableType.forField(field, owner) : getter;
        }
        if (!(step instanceof Indexer)) {
            return ResolvableType.NONE;
        }
        if (Map.class.isAssignableFrom(owner.toClass())) {
            return owner.asMap().getGeneric(1);
        }
        return owner.isArray() ? owner.getComponentType() : owner.asCollection().getGeneric(0);
    }

    private static ResolvableType resultOf(ResolvableType owner, Set<String> names, int arguments) {
        List<Method> methods = Stream.of(owner.toClass().getMethods())
                .filter(method -> names.contains(method.getName()) && method.getParameterCount() == arguments)
                .filter(method -> !method.isBridge())
                .toList();
        return methods.size() == 1
                ? ResolvableType.forType(
                        methods.get(0).getGenericReturnType(),
                        owner.as(methods.get(0).getDeclaringClass()))
                : ResolvableType.NONE;
    }
}
