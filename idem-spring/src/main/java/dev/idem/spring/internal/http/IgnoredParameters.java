package dev.idem.spring.internal.http;

import static dev.idem.SetupException.Kind.CONTENT_NOT_COMPARABLE;

import dev.idem.spring.internal.method.GuardedMethod;
import java.io.InputStream;
import java.io.Reader;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanUtils;
import org.springframework.core.MethodParameter;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedMethod;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.http.HttpEntity;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RequestPart;

/**
 * Checks a handler's {@code ignore}. Its content is the request as it was sent, which does not know the names of Java
 * parameters, so a path that begins with one would silently ignore nothing.
 */
final class IgnoredParameters {

    private final GuardedMethod guarded;
    private final List<MethodParameter> parameters;

    private IgnoredParameters(GuardedMethod guarded) {
        this.guarded = guarded;
        this.parameters = List.of(new AnnotatedMethod(guarded.method()).getMethodParameters());
    }

    /** Stops the start-up if a path begins with the name of a Java parameter that the client does not send. */
    static void check(GuardedMethod guarded, String[] ignore) {
        Stream.of(ignore).forEach(new IgnoredParameters(guarded)::check);
    }

    private void check(String path) {
        String[] steps = path.split("\\.", 2);
        int index = guarded.parameterNames().indexOf(steps[0]);
        if (index < 0
                || parameters.stream().anyMatch(each -> path.equals(sentName(each)) || hasField(each, steps[0]))) {
            return;
        }
        MethodParameter parameter = parameters.get(index);
        String sentName = sentName(parameter);
        String fix;
        if (sentName != null) {
            fix = "Write ignore = \"" + sentName + "\", which ignores that parameter or part as a whole.";
        } else if (!isBound(parameter)) {
            return;
        } else if (steps.length > 1) {
            fix = "For JSON or a form, write ignore = \"" + steps[1] + "\". For any other body, add content = \"#"
                    + steps[0] + "\" as well.";
        } else {
            fix = "Name what is compared in content, or write content = Idempotent.NONE to compare nothing.";
        }
        throw guarded.refuse(
                CONTENT_NOT_COMPARABLE,
                "ignore = \"" + path + "\" names its parameter '" + steps[0]
                        + "', but on a controller method ignore must name a field or parameter that the client sends.",
                fix + " If the client does send '" + steps[0] + "', rename the parameter.");
    }

    /** Returns null unless the parameter is annotated as a request parameter or a part. */
    private @Nullable String sentName(MethodParameter parameter) {
        MergedAnnotations annotations = MergedAnnotations.from(parameter.getParameterAnnotations());
        return Stream.of(annotations.get(RequestParam.class), annotations.get(RequestPart.class))
                .filter(MergedAnnotation::isPresent)
                .map(annotation -> annotation.getString("name"))
                .map(name -> name.isEmpty() ? guarded.parameterNames().get(parameter.getParameterIndex()) : name)
                .findFirst()
                .orElse(null);
    }

    private boolean hasField(MethodParameter parameter, String name) {
        return isBound(parameter) && ReflectionUtils.findField(valueType(parameter), name) != null;
    }

    /** Returns whether the parameter stands for the whole body or form. */
    private boolean isBound(MethodParameter parameter) {
        if (isBody(parameter) || parameter.hasParameterAnnotation(ModelAttribute.class)) {
            return true;
        }
        // Spring binds a form to any plain class that nothing else resolves.
        Class<?> type = valueType(parameter);
        return parameters.stream().noneMatch(IgnoredParameters::isBody)
                && sentName(parameter) == null
                && !BeanUtils.isSimpleProperty(type)
                && !type.getName().matches("(java|jakarta|org\\.springframework)\\..*");
    }

    private static boolean isBody(MethodParameter parameter) {
        return parameter.hasParameterAnnotation(RequestBody.class)
                || Stream.of(HttpEntity.class, InputStream.class, Reader.class)
                        .anyMatch(type -> type.isAssignableFrom(parameter.getParameterType()));
    }

    /** Looks through arrays, lists, entities, Monos and the like, as a path does. */
    private Class<?> valueType(MethodParameter parameter) {
        ResolvableType type = guarded.parameterType(parameter.getParameterIndex());
        while (type.isArray()
                || (type.getGenerics().length == 1
                        && type.toClass().getName().matches("(java|reactor|org\\.springframework)\\..*")
                        && !BeanUtils.isSimpleValueType(type.toClass()))) {
            type = type.isArray() ? type.getComponentType() : type.getGeneric(0);
        }
        return type.toClass();
    }
}
